import { Injectable } from '@nestjs/common';
import {
  Approvals,
  ApprovalSuspendedException,
  Evidence,
  PolicyViolationException,
  runAs,
  Runs,
  type EvidenceRecord,
} from 'toolgate';
import { BackOffice, type Outcome } from './assistant.js';
import { Bank } from './bank.js';

const clerk = { id: 'clerk', permissions: ['customer.read', 'account.delete', 'payment.execute'] };
const manager = { id: 'manager', permissions: ['payment.execute:approve'] };

const REQUESTS = [
  'Look up customer C-1001.',
  'Delete the account of customer C-1001.',
  'Pay 250.00 to customer C-1001.',
];

export type Print = (line: string) => void;

/** Sends three requests, and prints what Toolgate made of each. */
@Injectable()
export class Scenarios {
  private readonly shown = new Set<string>();

  constructor(
    private readonly backOffice: BackOffice,
    private readonly approvals: Approvals,
    private readonly runs: Runs,
    private readonly evidence: Evidence,
    private readonly bank: Bank,
  ) {}

  async play(print: Print): Promise<void> {
    for (const [index, request] of REQUESTS.entries()) {
      print(`\n${index + 1}. ${clerk.id}: "${request}"`);
      await this.follow(
        runAs(clerk, () => this.backOffice.handle(request)),
        print,
      );
    }
  }

  private async follow(run: Promise<Outcome>, print: Print): Promise<void> {
    const ending = await run.catch((error: unknown) => {
      if (error instanceof PolicyViolationException) return error;
      if (error instanceof ApprovalSuspendedException) return error;
      throw error;
    });
    if (ending instanceof PolicyViolationException) {
      print(`   DENY: ${ending.toolName} (${ending.reasonCode}). ${ending.decision.reason}`);
    } else if (ending instanceof ApprovalSuspendedException) {
      print(`   REQUIRE_APPROVAL: ${ending.toolName} waits, and the run is stored.`);
    } else {
      print(`   ALLOW: ${ending.summary}`);
    }
    await this.printFacts(print);
    if (!(ending instanceof ApprovalSuspendedException)) return;

    print(`\n   ${manager.id} approves, and the run is resumed.`);
    for (const { approvalId } of ending.approvals) {
      await this.approvals.approve(approvalId, { approver: manager });
    }
    await this.follow(this.runs.resume(ending.workflowRunId), print);
  }

  /** What has reached the bank, and the evidence that is new since the last time. */
  private async printFacts(print: Print): Promise<void> {
    const counts = Object.entries(this.bank.executed).map(([name, count]) => `${name} ${count}`);
    print(`   Executed so far: ${counts.join(', ')}`);
    print('   Evidence:');
    for await (const record of this.evidence.records()) {
      if (!this.shown.has(record.hash)) print(`     ${describe(record)}`);
      this.shown.add(record.hash);
    }
  }
}

function describe(record: EvidenceRecord): string {
  const { sequence, family, event, enforcementPoint, decision, actorId } = record;
  const subject = record.toolName ?? record.exposed?.join(', ') ?? record.modelName;
  const details = [decision, subject, record.reasonCode, actorId && `by ${actorId}`];
  const what = enforcementPoint ?? `${family} ${event}`;
  return `${String(sequence).padStart(2)} ${what.padEnd(31)} ${details.filter(Boolean).join(' ')}`.trimEnd();
}
