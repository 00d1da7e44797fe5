import { explainReasonCode } from '../../contracts/reason-codes.js';
import { describeStop } from '../describe-failure.js';

/** The reason codes that are no denial. An empty text means that the step's title says it all. */
const OTHERS: Record<string, string> = {
  allowed: '',
  'approval-required': '',
  'confirmation-required': '',
  'result-redacted': '',
  'result-withheld': '',
  approved: 'People approved exactly this call.',
  confirmed: 'Its requester confirmed exactly this call.',
  repeat: 'It repeats an earlier write.',
  happened: 'The write happened.',
  'did-not-happen': 'The write did not happen.',
  'own-request': 'Nobody may decide their own request.',
  'missing-permission': 'They lack a permission that it needs.',
  'needs-approval': 'It needs an approval, which its requester cannot give.',
  'not-requester': 'Only its requester can answer.',
  'egress-denied': 'The tool may not use the network.',
  'egress-host-not-allowed': 'The tool may not reach that host.',
  conflict: 'A late result had contradicted the settlement.',
  stopped: 'The run had written, and then stopped.',
  'without-receipts': "The receipts in the application's database were left as they were.",
};

const find = (table: Record<string, string>, code: string) =>
  Object.hasOwn(table, code) ? table[code] : undefined;

export function explainDenial(code: string): string {
  return explainReasonCode(code) ?? `A rule or the policy said no, with the code “${code}”.`;
}

export function explainStop(code: string): string {
  return code === 'new-message' ? 'The requester sent another message.' : describeStop(code);
}

export function explainOther(code: string): string | undefined {
  return (find(OTHERS, code) ?? explainReasonCode(code) ?? `The code is “${code}”.`) || undefined;
}
