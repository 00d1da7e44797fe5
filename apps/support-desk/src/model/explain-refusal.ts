/** What a model is told is not written for a customer. A real one finds its own words too. */
export function explainRefusal(told: string): string {
  const [, reason = ''] = /did not run\. (?:Reason: )?(.*)/s.exec(told) ?? [];
  if (told.startsWith('The user withdrew')) return 'All right, I have left it as it is.';
  if (told.startsWith('Nobody approved'))
    return 'Sorry, that was not decided in time. Please ask again.';
  if (told.startsWith('A reviewer rejected')) return `Sorry, a manager said no. ${reason}`.trim();
  if (told.startsWith('This call is not permitted')) return `Sorry, I cannot do that. ${reason}`;
  return 'Sorry, that did not work.';
}
