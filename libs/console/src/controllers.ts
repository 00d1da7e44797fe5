import { Controller, UseGuards, UseInterceptors, VERSION_NEUTRAL, type Type } from '@nestjs/common';
import { SafeHeadersGuard, SameOriginGuard } from './access/browser.guard.js';
import { ChallengeGuard, unlessChallenged } from './access/challenge.guard.js';
import { ViewerGuard } from './access/viewer.guard.js';
import { BadInputInterceptor } from './http/bad-input.interceptor.js';
import { DocumentedBearer, Tagged, Undocumented } from './http/documented.js';
import type { ConsoleSettings, Guard, ToolgateConsoleOptions } from './options.js';
import { ToolgateAccountController } from './routes/account.controller.js';
import { ToolgateApprovalsController } from './routes/approvals.controller.js';
import { ToolgateAttentionController } from './routes/attention.controller.js';
import { ToolgateAuditController } from './routes/audit.controller.js';
import { ToolgateDisclosuresController } from './routes/disclosures.controller.js';
import { ToolgateOutcomesController } from './routes/outcomes.controller.js';
import { ToolgatePageController } from './routes/page.controller.js';
import { ToolgateReplayController } from './routes/replay.controller.js';
import { ToolgatePausesController } from './routes/pauses.controller.js';
import { ToolgateResultsController } from './routes/results.controller.js';
import { ToolgateRunsController } from './routes/runs.controller.js';
import { ToolgateToolsController } from './routes/tools.controller.js';

/** Decorates a subclass, so that two applications in one process do not share their guards. */
function mount(
  routes: Type,
  path: string,
  guards: readonly Guard[],
  decorators: readonly ClassDecorator[],
): Type {
  const mounted = Object.defineProperty(class extends routes {}, 'name', { value: routes.name });
  const common = [
    Controller({ path, version: VERSION_NEUTRAL }),
    UseGuards(SafeHeadersGuard, ...guards),
  ];
  for (const decorate of [...common, ...decorators]) decorate(mounted);
  return mounted;
}

/** Every controller of the console, with the guards that stand in front of it. */
export function controllersOf(
  { guards, pageDecorators = [] }: ToolgateConsoleOptions,
  { path, auth, signInUrl }: ConsoleSettings,
): Type[] {
  const signedIn = [SameOriginGuard, ...guards, ViewerGuard];
  const api = (routes: Type, inFront: readonly Guard[]) =>
    mount(routes, `${path}/api`, inFront, [
      UseInterceptors(new BadInputInterceptor()),
      Tagged(),
      ...(auth === 'bearer' ? [DocumentedBearer()] : []),
    ]);
  return [
    mount(ToolgatePageController, path, auth === 'bearer' || signInUrl ? [] : guards, [
      Undocumented(),
      ...pageDecorators,
    ]),
    api(ToolgateApprovalsController, signedIn),
    api(ToolgateOutcomesController, signedIn),
    api(ToolgateAttentionController, signedIn),
    api(ToolgatePausesController, signedIn),
    api(ToolgateAuditController, signedIn),
    api(ToolgateRunsController, signedIn),
    api(ToolgateToolsController, signedIn),
    api(ToolgateAccountController, signedIn),
    api(ToolgateReplayController, signedIn),
    api(ToolgateDisclosuresController, signedIn),
    api(ToolgateResultsController, [ChallengeGuard, ...signedIn.map(unlessChallenged)]),
  ];
}
