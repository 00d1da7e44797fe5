import { Inject, Module, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { Runtime } from '#core';

/**
 * Starts Toolgate after every other module and drains it before any is destroyed, so that a tool
 * never runs while its dependencies are down. Nest gives a global module the opposite order.
 */
@Module({})
export class ToolgateLifecycleModule implements OnApplicationBootstrap, OnModuleDestroy {
  constructor(
    @Inject(Runtime) private readonly runtime: Runtime,
    @Inject(ModulesContainer) modules: ModulesContainer,
  ) {
    // Nest orders hooks by distance from the root module, and destroys the nearest first. It has no
    // public way to run a hook before the root module's, whose providers a running tool may need.
    for (const module of modules.values()) {
      if (module.metatype === ToolgateLifecycleModule) module.distance = -1;
    }
  }

  async onApplicationBootstrap(): Promise<void> {
    await this.runtime.start();
  }

  onModuleDestroy(): Promise<void> {
    return this.runtime.drain();
  }
}
