import type { Command } from './command.js';

export interface ListedCommand {
  readonly name: string;
  /** What `--help` calls its one argument, if it takes one. */
  readonly argument?: string;
  readonly summary: string;
  /** Most commands import all of Toolgate, which `toolgate --help` must not wait for. */
  load(): Promise<Command>;
}

export const COMMANDS: readonly ListedCommand[] = [
  {
    name: 'evidence export',
    summary: 'Write signed evidence as JSON Lines',
    load: async () => (await import('./commands/evidence-export.js')).evidenceExport,
  },
  {
    name: 'evidence verify',
    argument: 'file',
    summary: 'Check an export, offline and without the secret',
    load: async () => (await import('./commands/evidence-verify.js')).evidenceVerify,
  },
  {
    name: 'evidence key',
    summary: 'Print the public keys that an auditor needs',
    load: async () => (await import('./commands/evidence-key.js')).evidenceKey,
  },
  {
    name: 'evidence disclose',
    argument: 'run id',
    summary: "Give out one call's input, for an auditor to verify",
    load: async () => (await import('./commands/evidence-disclose.js')).evidenceDisclose,
  },
  {
    name: 'policy replay',
    argument: 'module',
    summary: 'Show which stored decisions a policy would change',
    load: async () => (await import('./commands/policy-replay.js')).policyReplay,
  },
  {
    name: 'approvals list',
    summary: 'List the calls that wait for a person, oldest first',
    load: async () => (await import('./commands/approvals-list.js')).approvalsList,
  },
  {
    name: 'runs list',
    summary: "Find a tenant's runs by requester, tool, operation, status, date or id",
    load: async () => (await import('./commands/runs-list.js')).runsList,
  },
  {
    name: 'runs show',
    argument: 'run id',
    summary: 'Tell what happened in a run',
    load: async () => (await import('./commands/runs-show.js')).runsShow,
  },
  {
    name: 'runs cancel',
    argument: 'run id',
    summary: 'End a run for good',
    load: async () => (await import('./commands/runs-act.js')).runsCancel,
  },
  {
    name: 'runs continue',
    argument: 'run id',
    summary: 'Hand a run that has stopped to recovery',
    load: async () => (await import('./commands/runs-act.js')).runsContinue,
  },
  {
    name: 'runs settle',
    argument: 'run id',
    summary: 'Say whether a write of unknown outcome happened',
    load: async () => (await import('./commands/runs-act.js')).runsSettle,
  },
  {
    name: 'attention list',
    summary: 'List what needs a person',
    load: async () => (await import('./commands/attention.js')).attentionList,
  },
  {
    name: 'attention acknowledge',
    argument: 'run id',
    summary: 'Take a conflict or a stopped run off that list',
    load: async () => (await import('./commands/attention.js')).attentionAcknowledge,
  },
  {
    name: 'attention retry',
    argument: 'delivery id',
    summary: 'Have an undelivered event sent again',
    load: async () => (await import('./commands/attention.js')).attentionRetry,
  },
  {
    name: 'attention discard',
    argument: 'delivery id',
    summary: 'Drop an undelivered event for good',
    load: async () => (await import('./commands/attention.js')).attentionDiscard,
  },
  {
    name: 'controls pause',
    summary: 'Stop one tool, one tenant or all writes',
    load: async () => (await import('./commands/controls.js')).controlsPause,
  },
  {
    name: 'controls unpause',
    summary: 'Lift a pause',
    load: async () => (await import('./commands/controls.js')).controlsUnpause,
  },
  {
    name: 'controls list',
    summary: 'List the pauses in force',
    load: async () => (await import('./commands/controls.js')).controlsList,
  },
  {
    name: 'usage',
    summary: 'Sum tokens, cost, runs and calls',
    load: async () => (await import('./commands/usage.js')).usage,
  },
  {
    name: 'erase',
    summary: "Erase one person's data, or a whole tenant's",
    load: async () => (await import('./commands/erase.js')).erase,
  },
  {
    name: 'secret revoke',
    summary: 'Finish a rotation: revoke every secret before this one',
    load: async () => (await import('./commands/secret-revoke.js')).secretRevoke,
  },
  {
    name: 'migrate',
    summary: "Create the store's tables, or bring them up to date",
    load: async () => (await import('./commands/migrate.js')).migrate,
  },
  {
    name: 'tools',
    argument: 'module',
    summary: 'Print what each operation of an application may do',
    load: async () => (await import('./commands/tools.js')).tools,
  },
];
