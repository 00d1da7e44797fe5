import { jest } from '@jest/globals';
import { createRequire } from 'node:module';

/** Nest's Fastify adapter. A dependency of it requires an ES module, which Jest can only import. */
export async function fastifyAdapter() {
  const middie = createRequire(import.meta.url).resolve('@fastify/middie');
  const path = createRequire(middie).resolve('path-to-regexp');
  const module = await import(path);
  jest.doMock(path, () => module);
  const { FastifyAdapter } = await import('@nestjs/platform-fastify');
  return new FastifyAdapter();
}
