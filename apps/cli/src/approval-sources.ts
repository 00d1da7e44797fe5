import { describeOrigin, type Approval, type AuthorityValue } from '#core';
import { visible } from './output.js';

/** In JSON's quotes, text cannot pass for the words or the marks around it. */
const quoted = (text: string) => JSON.stringify(text);

function linesOf(each: AuthorityValue, workflowRunId: string): string[] {
  const { path, value, traced, origin } = each;
  const place = /^[\w$.[\]-]+$/.test(path) ? path : quoted(path);
  const { passage } = origin;
  return [
    `${traced ? '  ' : '! '}${place} = ${quoted(value)} (${traced ? 'trusted source' : 'NO TRUSTED SOURCE'})`,
    `    ${describeOrigin(each, workflowRunId)}`,
    ...(passage
      ? [`    ${quoted(passage.before)} >>${quoted(passage.value)}<< ${quoted(passage.after)}`]
      : []),
  ];
}

/** The request behind a call, and where each value that chooses its target came from. */
export function describeSources(approval: Approval): string[] {
  const { approvalId, toolName, request, authority = [], workflowRunId } = approval;
  const lines = [
    ...(request === undefined ? [] : [`  Request: ${quoted(request)}`]),
    ...authority.flatMap((each) => linesOf(each, workflowRunId)),
  ];
  if (lines.length === 0) return [];
  return [[`${toolName}, ${approvalId}`, ...lines].map(visible).join('\n')];
}
