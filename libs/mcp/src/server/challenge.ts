import type { IncomingMessage, ServerResponse } from 'node:http';

/**
 * Middleware that adds a Bearer challenge to any 401 that has none. It watches the response, since
 * guards and middleware refuse before the route runs, and an exception filter here would displace
 * the application's own.
 */
export function bearerChallenge(resourceMetadataUrl: string | undefined) {
  const fields = ['realm="mcp"'];
  // One that is not valid is reported with the route's other problems, when Nest starts.
  if (resourceMetadataUrl && URL.canParse(resourceMetadataUrl)) {
    const quoted = new URL(resourceMetadataUrl).href.replace(/["\\]/g, encodeURIComponent);
    fields.push(`resource_metadata="${quoted}"`);
  }
  const challenge = `Bearer ${fields.join(', ')}`;

  return (request: IncomingMessage, response: ServerResponse, next: () => void): void => {
    const writeHead = response.writeHead.bind(response) as (...args: unknown[]) => ServerResponse;
    response.writeHead = (status: number, ...rest: unknown[]) => {
      if (status === 401 && !response.hasHeader('www-authenticate')) {
        // RFC 6750 gives an error only to a request that had a token.
        const hadToken = /^bearer /i.test(request.headers.authorization ?? '');
        const error = hadToken ? ', error="invalid_token"' : '';
        response.setHeader('www-authenticate', challenge + error);
      }
      return writeHead(status, ...rest);
    };
    next();
  };
}
