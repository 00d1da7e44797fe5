/** How Toolgate introduces itself to the other side. */
export const IMPLEMENTATION = { name: 'toolgate', version: '1' };

/** The field of a call's `_meta` that names the call, so that sending it again repeats nothing. */
export const IDEMPOTENCY_KEY = 'toolgate/idempotencyKey';

/** Whether this is an http(s) URL with no credentials in it. */
export function isHttpUrl(url: string | URL): boolean {
  if (!URL.canParse(String(url))) return false;
  const { protocol, username, password } = new URL(url);
  return /^https?:$/.test(protocol) && !username && !password;
}
