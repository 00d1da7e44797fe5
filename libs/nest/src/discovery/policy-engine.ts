import type { Type } from '@nestjs/common';
import type { DiscoveryService, ModuleRef } from '@nestjs/core';
import {
  PolicyDecision,
  type ConfigurationProblem,
  type PolicyEngine,
  type SharedOptions,
} from '#core';
import type { ToolgateModuleOptions } from '../module/options.js';
import { moduleRefOf } from './container.js';
import { dependsOnRequest, whyNotCreated } from './unlisted-classes.js';

type Policy = SharedOptions['policy'];

/** Stands in for an engine that is missing, so that start-up can list the other problems too. */
const denyAll: Policy = () => PolicyDecision.Deny('There is no policy engine.', 'no-engine');

function isEngineClass(policy: unknown): policy is Type<PolicyEngine> {
  if (typeof policy !== 'function') return false;
  // Only a class has a read-only `prototype`. One compiled to a function still has the method.
  const prototype = Object.getOwnPropertyDescriptor(policy, 'prototype');
  return prototype?.writable === false || typeof prototype?.value?.evaluate === 'function';
}

/** Turns an engine's class into its provider, or into a new instance if no module provides it. */
export async function resolvePolicy(
  policy: ToolgateModuleOptions['policy'],
  discovery: DiscoveryService,
  moduleRef: ModuleRef,
  problems: ConfigurationProblem[],
): Promise<Policy> {
  if (!isEngineClass(policy)) return policy as Policy;
  const refuse = (problem: string, remedy: string) => {
    problems.push({ where: `policy (${policy.name})`, problem, remedy });
    return denyAll;
  };

  const provider = discovery.getProviders().find(({ token }) => token === policy);
  const perRequest = provider
    ? !provider.isDependencyTreeStatic()
    : dependsOnRequest(policy, moduleRef);
  if (perRequest) {
    return refuse(
      'It is request-scoped, or depends on a provider that is.',
      'Make it a singleton: the caller and the attributes are in its PolicyContext.',
    );
  }
  try {
    const engine = await (provider?.host
      ? moduleRefOf(provider.host).resolve(policy)
      : moduleRef.create(policy));
    if (typeof engine?.evaluate === 'function') return engine;
    return refuse('It has no evaluate method.', 'Implement PolicyEngine.');
  } catch (error) {
    return refuse(
      whyNotCreated(error),
      'List it in the providers of a module that has what it injects.',
    );
  }
}
