import type { AuthorityValue } from '../../contracts/approval.js';
import { storedForm } from '../../contracts/principal.js';
import { parseLimitsOf } from '../../contracts/settings.js';
import type { Tool } from '../../declare/tool.js';
import { chosenValues, type ChosenValue } from '../../policy/authority.js';
import {
  Provenance,
  scalarsIn,
  trustedValuesIn,
  type ResultTrust,
} from '../../policy/provenance.js';
import { givenFor } from '../../state/approval-state.js';
import { outcomeOf, type Call } from '../../state/call-state.js';
import type { TranscriptMessage } from '../../state/entries.js';
import type { LeasedRun } from '../leased-run.js';

/** A call with more authority values than this is not traced, but put to a person. */
const MAX_TRACED = 1000;
const MAX_SHOWN = 50;

const tracers = new WeakMap<LeasedRun, Tracer>();

export function tracerOf(run: LeasedRun): Tracer {
  const tracer = tracers.get(run) ?? new Tracer(run);
  tracers.set(run, tracer);
  return tracer;
}

/** Traces the arguments of one run's calls. It reads nothing until a call has to be traced. */
class Tracer {
  private provenance?: Provenance;
  /** How much of the run's own transcript `provenance` has. */
  private messagesRead = 0;

  constructor(private readonly run: LeasedRun) {}

  /** Whether untrusted text could have chosen what this call acts on. */
  isSteered(call: Call, tool: Tool): boolean {
    if (!this.run.state.sawUntrustedBefore(call.step)) return false;
    const values = this.valuesOf(call, tool).filter(({ path }) => !isEdited(call, path));
    if (values.length === 0) return false;
    const provenance = this.upToDate();
    return values.length > MAX_TRACED || !values.every(({ value }) => provenance.traces(value));
  }

  /** For people who decide the call. Values that do not trace come first. */
  explain(call: Call, tool: Tool): AuthorityValue[] | undefined {
    if (!tool.options.authority && !this.run.state.sawUntrustedBefore(call.step)) return undefined;
    const provenance = this.upToDate();
    return this.valuesOf(call, tool)
      .slice(0, MAX_TRACED)
      .map((each) => ({
        ...each,
        traced: isEdited(call, each.path) || provenance.traces(each.value),
      }))
      .sort((a, b) => Number(a.traced) - Number(b.traced))
      .slice(0, MAX_SHOWN)
      .map((each) => ({
        ...each,
        origin: isEdited(call, each.path) ? { from: 'approver' } : provenance.originOf(each.value),
      }));
  }

  /**
   * A result vouches only if its call was not steered, or a mail could have a stranger looked up.
   * An error has no `result` and vouches for nothing, since it often quotes the arguments.
   */
  trustOf(call: Call, tool: Tool, result?: string): ResultTrust {
    const { trust = 'untrusted' } = tool.options;
    const { name: toolName } = tool;
    if (trust === 'untrusted' || call.nestedUntrusted || outcomeOf(call)?.untrusted)
      return { toolName, untrusted: true, vouches: [] };
    const untrusted = trust !== 'trusted';
    const { approval, confirmation } = givenFor(call.approvals);
    if (result === undefined || (!approval && !confirmation && this.isSteered(call, tool)))
      return { toolName, untrusted, vouches: [] };
    const vouches = trust === 'trusted' || trust.trusted;
    return { toolName, untrusted, vouches, echoes: this.echoesIn(result, vouches, call, tool) };
  }

  /** What a result repeats of the arguments that nobody has checked, such as a note or a query. */
  private echoesIn(result: string, vouches: ResultTrust['vouches'], call: Call, tool: Tool) {
    if (!tool.options.authority || !this.run.state.sawUntrustedBefore(call.step)) return undefined;
    const checked = new Set(this.valuesOf(call, tool).map(({ value }) => value));
    const unchecked = chosenValues(tool, this.argumentsOf(call, tool), undefined).filter(
      ({ path, value }) => !checked.has(value) && !isEdited(call, path),
    );
    if (unchecked.length === 0) return undefined;
    const provenance = this.upToDate();
    const untraced = new Set(
      unchecked
        .filter(({ value }, position) => position >= MAX_TRACED || !provenance.traces(value))
        .map(({ value }) => loosely(value)),
    );
    if (untraced.size === 0) return undefined;
    const echoes = [...new Set(trustedValuesIn(result, vouches))].filter(
      (value) => !checked.has(value) && untraced.has(loosely(value)),
    );
    return echoes.length > 0 ? echoes : undefined;
  }

  /** The values that choose whom or what a call acts on. If its tool does not say which, all do. */
  private valuesOf(call: Call, tool: Tool): ChosenValue[] {
    const { authority } = tool.options;
    if (authority?.length === 0) return [];
    return chosenValues(tool, this.argumentsOf(call, tool), authority);
  }

  private argumentsOf(call: Call, tool: Tool): unknown {
    return tool.schema.asSent(call.arguments, parseLimitsOf(this.run.context.settings));
  }

  /** A batch's results join the transcript together, so none of them vouches for a call beside it. */
  private upToDate(): Provenance {
    const { state } = this.run;
    const provenance = (this.provenance ??= this.beforeRun());
    addExchange(provenance, state.id, state.messages, this.messagesRead);
    this.messagesRead = state.messages.length;
    return provenance;
  }

  private beforeRun(): Provenance {
    const { state, operation, principal, earlier, parent } = this.run;
    const provenance = new Provenance();
    // Like its message, a nested run's own system text may be made of arguments that were steered.
    const added = parent?.sawUntrusted ? undefined : state.start.system;
    provenance.addWords({ from: 'system' }, [operation.system, added ?? '']);
    if (principal)
      provenance.addValues({ from: 'principal' }, scalarsIn(storedForm(principal)), '');
    for (const { view, messages } of earlier) {
      if (view.workflowRunId) addExchange(provenance, view.workflowRunId, messages, 0);
      else provenance.addRead({ from: 'history' }, JSON.stringify(messages));
    }
    return provenance;
  }
}

/** A tool may tidy what it echoes, so case, spacing and punctuation are left out of account. */
function loosely(value: string): string {
  return value
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, '');
}

/** An approver has put this value there. */
function isEdited({ edit }: Call, path: string): boolean {
  const isWithin = (at: string) => path.startsWith(at) && /^(?:$|[.[])/.test(path.slice(at.length));
  return Object.keys(edit?.changed ?? {}).some(isWithin);
}

/** The model's own text vouches for nothing, and nor do Toolgate's corrections, which quote it. */
function addExchange(
  provenance: Provenance,
  workflowRunId: string,
  messages: readonly TranscriptMessage[],
  from: number,
): void {
  let call = 0;
  for (const [position, message] of messages.entries()) {
    if (message.role === 'user' && position === 0 && from === 0) {
      const { text, json, trusted } = message;
      const author = { from: 'message', workflowRunId } as const;
      const origin = trusted === undefined ? 'message' : 'untrusted-message';
      provenance.addRead({ ...author, from: origin }, text);
      provenance.addWords(
        author,
        scalarsIn(trusted !== undefined ? trusted : json ? JSON.parse(text) : text),
      );
    }
    if (message.role !== 'tool') continue;
    for (const { content, trust } of message.results) {
      const author = {
        from: 'result',
        workflowRunId,
        call: call++,
        toolName: trust?.toolName,
      } as const;
      if (position >= from && trust) provenance.addResult(author, content, trust);
    }
  }
}
