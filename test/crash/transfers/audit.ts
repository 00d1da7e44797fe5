// Each function compares something with the bank's ledger, and gives what is wrong in words.

/** The ledger's payments by one of their fields, each with its `position`. */
function indexBy(ledger, field) {
  const index = new Map();
  for (const [position, payment] of ledger.entries())
    index.set(payment[field], [...(index.get(payment[field]) ?? []), { ...payment, position }]);
  return (value) => index.get(value) ?? [];
}

/** Sorts the transfers. One that is half made waits only if the run that began it is `listed`. */
export function auditTransfers(transfers, ledger, listed) {
  const paymentsOf = indexBy(ledger, 'transfer');
  const found = { whole: 0, untouched: 0, waiting: 0, faults: [] };
  for (const { id } of transfers) {
    const payments = paymentsOf(id);
    const legs = payments.map(({ leg }) => leg).join();
    if (legs === '') found.untouched++;
    else if (legs === 'debit,credit') found.whole++;
    else if (legs === 'debit' && listed.has(payments[0].workflowRunId)) found.waiting++;
    else {
      const isTwice = new Set(payments.map(({ leg }) => leg)).size < payments.length;
      const by = payments.map(({ leg, request }) => `${leg} by ${request}`).join(', ');
      found.faults.push(`transfer ${id} was ${isTwice ? 'paid twice' : 'left half made'}: ${by}`);
    }
  }
  return found;
}

export function* auditAnswers({ answers, approvedAt }, ledger) {
  const paymentsOf = indexBy(ledger, 'request');
  for (const { request, status, body, at } of answers) {
    const payments = paymentsOf(request);
    const madeBefore = payments.filter(({ position }) => position < at).length;
    let isTrue;
    if (status === 201) {
      isTrue = body.result === 'Done' ? madeBefore === 2 : payments.length === 0;
    } else if (body.effectsMade === false) {
      // Only a run that was said to wait for a person may write later, once that person says yes.
      const allowedFrom = approvedAt.get(body.workflowRunId) ?? Infinity;
      isTrue = payments.every(({ position }) => status === 202 && position >= allowedFrom);
    } else {
      const isInDoubt = body.outlook !== undefined || body.error === 'ToolOutcomeUnknownException';
      isTrue = body.effectsMade === true && (madeBefore > 0 || isInDoubt);
    }
    if (body.outlook === 'continues' && !body.challenge)
      yield `request ${request} goes on, and was not told how to fetch its result`;
    if (!isTrue)
      yield `request ${request} made ${payments.length} payments, and was told ${JSON.stringify(body)}`;
  }
}

/** Once everything is settled, each run reports exactly the payments that it made. */
export function* auditRuns(runs, ledger) {
  const paymentsOf = indexBy(ledger, 'workflowRunId');
  const ids = new Set(runs.map(({ workflowRunId }) => workflowRunId));
  for (const { workflowRunId } of ledger)
    if (!ids.has(workflowRunId)) yield `run ${workflowRunId} paid, and is in no list`;
  for (const { workflowRunId, status, effects } of runs) {
    const made = paymentsOf(workflowRunId).map(({ idempotencyKey }) => `${idempotencyKey} done`);
    const reported = effects.map((effect) => `${effect.idempotencyKey} ${effect.status}`);
    if (made.join() !== reported.join())
      yield `run ${workflowRunId} made [${made.join()}], and reports [${reported.join()}]`;
    if (made.length > 0 && status !== 'completed')
      yield `run ${workflowRunId} has written, and is ${status}`;
  }
}
