import { domainToASCII } from 'node:url';
import { EgressDeniedException } from '../../contracts/policy-exceptions.js';
import type { Tool } from '../../declare/tool.js';

const MAX_REDIRECTS = 20;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const CREDENTIALS = ['authorization', 'proxy-authorization', 'cookie'];
const BODY_HEADERS = [
  'content-type',
  'content-length',
  'content-encoding',
  'content-language',
  'content-location',
];
const HOST_PATTERN =
  /^(?<wildcard>\*\.)?(?<name>\[[\da-f:]+\]|[^\s/:*@?#]+)(?::(?<port>\d{1,5}))?$/i;

export function hostPatternProblem(pattern: string): string | undefined {
  const name = HOST_PATTERN.exec(pattern)?.groups?.name;
  return name && domainToASCII(name) ? undefined : `"${pattern}" in allowedHosts is not a host.`;
}

function matches(pattern: string, url: URL): boolean {
  const { wildcard, name, port } = HOST_PATTERN.exec(pattern)!.groups!;
  const host = domainToASCII(name!);
  const actualPort = url.port || (url.protocol === 'https:' ? '443' : '80');
  return (
    (url.protocol === 'https:' || url.protocol === 'http:') &&
    (wildcard ? url.hostname.endsWith(`.${host}`) : url.hostname === host) &&
    (port === undefined || Number(port) === Number(actualPort))
  );
}

/** A `fetch` that obeys a tool's `managedNetworkEgress`, at the request and at each redirect. */
export function governedFetch(
  tool: Tool,
  toolSignal: AbortSignal,
  onRefusal: (host: string, error: EgressDeniedException) => void,
): typeof fetch {
  const mode = tool.security?.managedNetworkEgress ?? 'DENY';

  function admit(url: URL): void {
    if (mode === 'ALLOW') return;
    if (mode === 'ALLOWLIST_ONLY' && tool.security!.allowedHosts.some((host) => matches(host, url)))
      return;
    const error = new EgressDeniedException(
      tool.name,
      mode === 'DENY' ? 'egress-denied' : 'egress-host-not-allowed',
    );
    onRefusal(url.host, error);
    throw error;
  }

  return async (input, init) => {
    const request = new Request(input, init);
    let url = new URL(request.url);
    admit(url);
    // Node's Request follows its given signal only while the Request itself is alive.
    const ownSignal = init?.signal ?? (input instanceof Request ? input.signal : undefined);
    const signal = ownSignal ? AbortSignal.any([toolSignal, ownSignal]) : toolSignal;
    const transport = {
      signal,
      dispatcher: (init as { dispatcher?: never } | undefined)?.dispatcher,
    };
    if (mode === 'ALLOW' || request.redirect !== 'follow') return fetch(request, transport);

    const headers = new Headers(request.headers);
    let { method } = request;
    let body = request.body && (await request.arrayBuffer());
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const response = await fetch(url, {
        ...transport,
        method,
        headers,
        body,
        redirect: 'manual',
      });
      const { status } = response;
      const location = REDIRECTS.has(status) ? response.headers.get('location') : null;
      if (location === null) {
        return redirects === 0
          ? response
          : Object.defineProperty(response, 'redirected', { value: true });
      }
      await response.body?.cancel();

      const next = new URL(location, url);
      admit(next);
      if (next.origin !== url.origin) for (const name of CREDENTIALS) headers.delete(name);
      if (status === 303 ? method !== 'HEAD' : status <= 302 && method === 'POST') {
        [method, body] = ['GET', null];
        for (const name of BODY_HEADERS) headers.delete(name);
      }
      url = next;
    }
    throw new TypeError(`fetch was redirected more than ${MAX_REDIRECTS} times`);
  };
}
