import { defineCommand } from '../command.js';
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
