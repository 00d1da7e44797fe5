import { ContextIdFactory, type ContextId, type ModuleRef } from '@nestjs/core';
import { REQUEST_CONTEXT_ID } from '@nestjs/core/router/request/request-constants.js';
import { UsageException } from '#core';
import type { ToolRequest } from './tool-call-context.js';

// A tool call has an injection context of its own, as a request has. It is made from the stored
// principal and attributes, so a resume on another replica gets the same tenant's providers.

/**
 * Runs `resolve` in the injection context of a call. As in Nest's router, `REQUEST` is only the
 * strategy's payload for a durable provider, which outlives the call and must not keep its caller.
 */
export async function resolveInCall<T>(
  request: ToolRequest,
  moduleRef: ModuleRef,
  isDurable: boolean,
  resolve: (contextId: ContextId) => Promise<T>,
): Promise<T> {
  const contextId: ContextId = Reflect.get(request, REQUEST_CONTEXT_ID) ?? attachContextId(request);
  moduleRef.registerRequestByContextId(
    isDurable ? (contextId.payload ?? request) : request,
    contextId,
  );
  try {
    return await resolve(contextId);
  } finally {
    moduleRef.registerRequestByContextId(request, contextId);
  }
}

/** Keeps the id where `ContextIdFactory.getByRequest` looks for it. */
function attachContextId(request: ToolRequest): ContextId {
  const contextId = askContextIdStrategy(request);
  Object.defineProperty(request, REQUEST_CONTEXT_ID, { value: contextId });
  // The payload joins the request, as in Nest, but cannot replace the caller.
  Object.assign(request, contextId.payload, { ...request });
  return contextId;
}

/**
 * A strategy that was written for HTTP alone looks for a header, and finds none. It would then put
 * every tenant into one sub-tree, so its answer counts only if it looked at who is calling.
 */
function askContextIdStrategy({ user, attributes }: ToolRequest): ContextId {
  let readCaller = false;
  const watched: ToolRequest = {
    get user() {
      readCaller = true;
      return user;
    },
    get attributes() {
      readCaller = true;
      return attributes;
    },
  };
  try {
    const contextId = ContextIdFactory.getByRequest(watched);
    const hasStrategy = 'getParent' in contextId;
    return hasStrategy && !readCaller ? contextWithoutTenant() : contextId;
  } catch (cause) {
    return contextWithoutTenant({ cause });
  }
}

/** Serves every provider but a durable one, so a tool that needs none still runs. */
function contextWithoutTenant(options?: ErrorOptions): ContextId {
  const contextId = ContextIdFactory.create();
  contextId.getParent = ({ isTreeDurable }) => {
    if (!isTreeDurable) return contextId;
    throw new UsageException(
      "A tool needs a durable provider, but the application's ContextIdStrategy found no tenant. " +
        "A tool call's request is { user, attributes }, with no headers. In attach(), read " +
        "request.user?.tenantId ?? request.headers['x-tenant-id'], or the like.",
      options,
    );
  };
  return contextId;
}
