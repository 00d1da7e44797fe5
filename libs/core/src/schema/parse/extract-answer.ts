const THINKING = /^\s*<(think|thinking)>[^]*?<\/\1>/;
const FENCED = /^```(?:json[c5]?)?([^]*)```$/i;
const BRACKET = /[[\]{}]/;

/**
 * Takes an answer out of what models write around JSON: a leading thinking block, a Markdown fence
 * and words before it. Words after bare JSON, or brackets in any of the words, leave it unclear
 * which value is meant, so the result then does not parse.
 */
export function extractAnswer(reply: string): string {
  const text = reply.replace(THINKING, '').trim();
  if (text.startsWith('<think') || text.startsWith('"')) return text;
  const start = text.search(/```|[[{]/);
  if (start === -1 || BRACKET.test(text.slice(0, start))) return text;
  if (!text.startsWith('```', start)) return text.slice(start);

  const end = text.lastIndexOf('```') + 3;
  if (BRACKET.test(text.slice(end))) return text;
  return FENCED.exec(text.slice(start, end))?.[1] ?? text;
}
