import { Logger } from '@nestjs/common';
import type { ApplicationConfig, DiscoveryService, ModuleRef } from '@nestjs/core';
import { Runtime, type Application, type Declarations, type SharedOptions } from '#core';
import { defaultStorage } from '#store';
import { discover } from '../discovery/discover.js';
import { resolvePolicy } from '../discovery/policy-engine.js';
import type { ToolgateModuleOptions } from './options.js';

/** A `Runtime` whose tools, services and policy engine come from Nest's container. */
export class NestRuntime extends Runtime {
  private readonly scan: () => Promise<void>;
  private scanned?: Promise<Application>;

  constructor(
    given: ToolgateModuleOptions,
    discovery: DiscoveryService,
    config: ApplicationConfig,
    moduleRef: ModuleRef,
  ) {
    const options = { ...given } as SharedOptions;
    let declarations: Declarations;
    super(options, {
      declarations: () => declarations,
      identifiesCallers: given.principal !== undefined,
      defaultStorage,
      logger: new Logger('Toolgate'),
    });
    // Put off until start-up, so that an engine or a guard may itself inject Toolgate's providers.
    this.scan = async () => {
      const found = await discover(discovery, config, given);
      const policy = await resolvePolicy(given.policy, discovery, moduleRef, found.problems);
      Object.assign(options, { policy });
      declarations = found;
    };
  }

  override application(usesProviders?: boolean): Promise<Application> {
    return (this.scanned ??= this.scan().then(() => super.application(usesProviders)));
  }
}
