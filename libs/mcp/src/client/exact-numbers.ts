// Servers in other languages send 64-bit ids and long decimals, which JSON.parse rounds.

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.e+-]*/gi;

const digitsOf = (number: string) => /[1-9](\d*[1-9])?/.exec(number.replace(/e.*|\./gi, ''))?.[0];

/** Parses valid JSON, and gives each number that would be rounded as a string of its digits. */
export function parseExactly(json: string): unknown {
  return JSON.parse(
    json.replace(STRING_OR_NUMBER, (token) =>
      token.startsWith('"') || digitsOf(token) === digitsOf(String(Number(token)))
        ? token
        : `"${token}"`,
    ),
  );
}

/** From 1e21, a number is written with an exponent, and no longer passes for an id. */
const mayBeRounded = (value: unknown): value is number =>
  typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < 1e21;

/** For data that the SDK has parsed already: an id that may have lost digits must not look exact. */
export function markRounded(data: unknown): unknown {
  return JSON.parse(
    JSON.stringify(data, (_, value: unknown) => (mayBeRounded(value) ? `[about ${value}]` : value)),
  );
}
