const legOf = ({ name }) => (name === 'debit' ? 'debit' : 'credit');

/**
 * What the model says next in a transfer. It follows its plan, stutters included, and makes a call
 * again if told that it had no effect. After any other error it gives up.
 */
export function nextReply({ id, plan, isExpress }, messages, offered) {
  const replies = messages.filter(({ role }) => role === 'assistant');
  const calls = replies.flatMap((reply) => reply.calls);
  const results = messages.flatMap((message) => message.results ?? []);
  const made = calls.filter((_, position) => !results[position].isError);
  const problem = results.find(
    ({ isError, content }) => isError && !/had no effect|^Skipped/.test(content),
  );
  if (problem) return { text: `Stopped: ${problem.content}` };

  const missing = ['debit', 'credit'].filter((leg) => !made.some((call) => legOf(call) === leg));
  const legs = made.length < calls.length ? missing : (plan[replies.length] ?? []);
  // A stutter is the same call again. The same credit through another tool would be a new one.
  const credit =
    made.find((call) => legOf(call) === 'credit')?.name ??
    (isExpress && offered.includes('expressCredit') ? 'expressCredit' : 'credit');
  const names = legs
    .map((leg) => (leg === 'debit' ? leg : credit))
    .filter((name) => offered.includes(name));
  if (names.length === 0) return { text: 'Done' };
  return {
    calls: names.map((name) => ({ name, input: { transfer: id } })),
    stutters: legs.some((leg, position) => !missing.includes(leg) || legs.indexOf(leg) < position),
  };
}
