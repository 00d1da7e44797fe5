import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import {
  ApprovalSuspendedException,
  PolicyConfiguration,
  runAs,
  Toolgate,
  ToolgateModule,
  type SharedOptions,
} from 'toolgate';
import { postgresStore } from 'toolgate/postgres';
import { sqliteStore } from 'toolgate/sqlite';
import { createToolgate } from 'toolgate/standalone';
import type { Setup } from '../contenders/contender.js';
import { scratchFile } from '../harness/scratch.js';
import { MODEL } from '../model/scenario.js';
import { assistantClass, PERMISSION, toolsClass, type ToolKind } from './classes.js';
import { PROVIDERS } from './providers.js';

/** How Toolgate is set up. The defaults are Nest, Chat Completions, reads and a new SQLite file. */
export interface Variant {
  readonly host?: 'nest' | 'standalone';
  readonly api?: keyof typeof PROVIDERS;
  readonly tools?: ToolKind;
  readonly sqlite?: string;
  readonly postgres?: string;
  readonly retentionMs?: number;
}

export const SECRET = 'a-secret-for-the-benchmark-and-nothing-else';
export const CUSTOMER = { id: 'ann', tenantId: 't1', permissions: [PERMISSION] };
export const APPROVER = { id: 'bob', tenantId: 't1', permissions: [`${PERMISSION}:approve`] };

/** The script makes the same calls each time, and one customer's would be repeats. */
export const anotherCustomer = () => ({ ...CUSTOMER, id: randomUUID() });

export async function sharedOptions({ scenario, url }: Setup, variant: Variant = {}) {
  const { api = 'chat', sqlite, postgres, retentionMs } = variant;
  return {
    providers: { scripted: await PROVIDERS[api](url) },
    policy: PolicyConfiguration.secure({
      allowedProviders: ['scripted'],
      allowedModels: [MODEL],
      allowedTools: scenario.tools.map(({ name }) => name),
      allowedPermissions: [PERMISSION],
    }),
    store: postgres
      ? postgresStore({ connectionString: postgres })
      : sqliteStore({ path: sqlite ?? scratchFile('toolgate.db') }),
    secret: SECRET,
    retentionMs,
    // Runs that are approved are resumed by the benchmark, so that it can time them.
    recovery: variant.tools === 'approved write' ? false : undefined,
  } satisfies SharedOptions;
}

export async function startApplication(setup: Setup, variant: Variant = {}) {
  const options = await sharedOptions(setup, variant);
  const Tools = toolsClass(setup, variant.tools ?? 'read');
  const Assistant = assistantClass(setup.scenario);

  if (variant.host === 'standalone') {
    const toolgate = await createToolgate({ ...options, tools: [new Tools()] });
    return { toolgate, assistant: toolgate.create(Assistant), close: () => toolgate.close() };
  }

  @Module({ imports: [ToolgateModule.forRoot(options)], providers: [Tools, Assistant] })
  class AppModule {}
  const app = await NestFactory.createApplicationContext(AppModule, {
    logger: ['error', 'warn'],
    abortOnError: false,
  });
  return { toolgate: app.get(Toolgate), assistant: app.get(Assistant), close: () => app.close() };
}

export type Application = Awaited<ReturnType<typeof startApplication>>;

/** Starts a run that has to stop for approval. */
export async function suspend({ assistant }: Pick<Application, 'assistant'>, prompt: string) {
  const error = await runAs(anotherCustomer(), () => assistant.answer(prompt)).catch(
    (e: unknown) => e,
  );
  assert(error instanceof ApprovalSuspendedException, 'The run must wait for approval.');
  return error;
}

export async function approveAndResume(
  { toolgate }: Application,
  { approvalId, workflowRunId }: ApprovalSuspendedException,
): Promise<string> {
  await toolgate.approvals.approve(approvalId, { approver: APPROVER });
  return toolgate.runs.resume<string>(workflowRunId);
}
