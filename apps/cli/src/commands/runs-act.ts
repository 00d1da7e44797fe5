import { RunStateException } from '#core';
import { CliError, defineCommand } from '../command.js';
import { readJsonFile } from '../files.js';
import { OPERATOR_OPTIONS, readOperator, readRunId } from '../operator.js';
import { print } from '../output.js';
import { withWriter } from '../reader.js';

export const runsCancel = defineCommand({
  options: OPERATOR_OPTIONS,
  notes:
    'No further write of the run starts, on any replica. Those that it has made are not undone.',
  async run(values, id) {
    const operator = readOperator(values);
    const { effects } = await withWriter(values, ({ runs }) =>
      runs.cancel(readRunId(id), operator),
    );
    const writes = effects.map(({ toolName, status }) => `${toolName} (${status})`).join(', ');
    await print(`Cancelled. ${writes ? `Its writes: ${writes}.` : 'It has made no write.'}`);
  },
});

export const runsContinue = defineCommand({
  options: OPERATOR_OPTIONS,
  notes: "The application's recovery takes the run. This command runs no tool and asks no model.",
  async run(values, id) {
    const operator = readOperator(values);
    await withWriter(values, ({ runs }) => runs.continue(readRunId(id), operator));
    await print('The run is due. The next replica that looks for work will take it.');
  },
});

export const runsSettle = defineCommand({
  options: {
    key: { value: 'key', help: "The write's idempotency key, which `runs show` gives. Required" },
    happened: { help: 'The write took effect' },
    'did-not-happen': { help: 'It did not' },
    result: { value: 'path', help: 'With --happened: a JSON file with what the model is told' },
    ...OPERATOR_OPTIONS,
  },
  notes:
    'Look the key up in the other system first: a settlement cannot be taken back.\n' +
    "Holding the secret stands in for the tool's approve permission.",
  async run(values, argument) {
    const [{ by, reason }, id] = [readOperator(values), readRunId(argument)];
    const { key: idempotencyKey, happened = false, result: path } = values;
    if (!idempotencyKey) throw new CliError('Name the write with --key. `runs show` gives it.');
    if (happened === (values['did-not-happen'] ?? false))
      throw new CliError('Give either --happened or --did-not-happen.');
    if (path && !happened) throw new CliError('Only a write that happened has a --result.');
    const result = path ? await readJsonFile('result', path) : undefined;
    const settlement = happened ? { happened, result } : { happened };
    const { status } = await withWriter(values, async ({ runs }) => {
      const { tenantId, unknownOutcome } = await runs.get(id);
      if (!unknownOutcome) throw new RunStateException('not-in-doubt');
      const operator = { ...by, tenantId, permissions: [unknownOutcome.permission] };
      return runs.settle(id, { ...settlement, operator, idempotencyKey, reason });
    });
    const next =
      status === 'ready'
        ? 'The next replica that looks for work will take the run.'
        : `The run is ${status}.`;
    await print(`Settled: the write ${happened ? 'happened' : 'did not happen'}. ${next}`);
  },
});
