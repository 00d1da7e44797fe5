import type { DynamicModule, Type } from '@nestjs/common';
import { AbstractHttpAdapter, ModulesContainer, NestFactory } from '@nestjs/core';
import { UsageException } from '#core';
import type { Toolgate } from '#standalone';

/** `createApplicationContext` runs lifecycle hooks at once. `create` does not, but wants a server. */
class NoServer extends (AbstractHttpAdapter as unknown as Type<object>) {
  initHttpServer(): void {}

  /** Providers ask this as they are constructed, to choose what to set up on the server. */
  getType(): string {
    return 'none';
  }
}

/**
 * Gives the Toolgate of an application's root module, unstarted. Nest constructs the providers, but no
 * lifecycle hook runs, no store is opened and no timer of Toolgate's starts. Whatever the
 * application's own constructors and factories open stays open.
 */
export async function toolgateOf(module: Type | DynamicModule): Promise<Toolgate> {
  const app = await NestFactory.create(module, new NoServer() as unknown as AbstractHttpAdapter, {
    logger: false,
    abortOnError: false,
  });
  // By name, since the application may have loaded the other of the ESM and CommonJS builds.
  const toolgate = [...app.get(ModulesContainer).values()]
    .filter(({ name }) => name === 'ToolgateModule')
    .flatMap(({ providers }) => [...providers.values()])
    .find(({ name }) => name === 'Toolgate')?.instance as Toolgate | undefined;
  if (!toolgate) throw new UsageException('The module does not import ToolgateModule.');
  return toolgate;
}
