import { RequestMethod } from '@nestjs/common';
import type { ApplicationConfig } from '@nestjs/core';
import type { ResultLocator } from '#nest';
import type { HttpRequest } from './http/request.js';
import type { ConsoleSettings } from './options.js';

/** Tells a 202 where its result will be. It is a path, since a `Host` header can be forged. */
export function resultLocator({ path }: ConsoleSettings, config: ApplicationConfig): ResultLocator {
  return (workflowRunId, host) => {
    const route = `/${path}/api/runs/${workflowRunId}/result`;
    const excluded = config
      .getGlobalPrefixOptions()
      .exclude?.some(
        ({ pathRegex, requestMethod }) =>
          [RequestMethod.ALL, RequestMethod.GET].includes(requestMethod) && pathRegex.test(route),
      );
    const params = host.getType() === 'http' ? host.getArgByIndex<HttpRequest>(0).params : {};
    const prefix = (excluded ? [] : config.getGlobalPrefix().split('/'))
      .filter(Boolean)
      .map((part) =>
        part.startsWith(':') ? encodeURIComponent(params[part.slice(1)] ?? part) : part,
      );
    return prefix.map((part) => `/${part}`).join('') + route;
  };
}
