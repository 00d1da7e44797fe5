import { expect, test } from '@jest/globals';
import Sqlite from 'better-sqlite3';
import { bob, failure, ORDER } from '../support/desk.js';
import { sharedFile } from '../support/temp-store.js';

/** SQLite keeps a value of any type in any column. */
const GARBAGE = ["'text'", '9.5', "x'00ff'"];

/** The store changes these without a commit, so a run does not vouch for them. */
const NOT_VOUCHED_FOR = ['wake_at', 'conversation_key', 'pruned_version', 'checkpointed_count'];

test('whatever one row holds, the inbox and the records show the other runs and report it', async () => {
  const file = sharedFile();
  const { model, ask, approvals, toolgate, logs } = await file.desk();
  const waiting = [];
  for (const orderId of ['o1', 'o2', 'o3']) {
    model.calls('refund', { ...ORDER, orderId });
    waiting.push((await failure(ask())).workflowRunId);
  }
  const [first, damaged, last] = waiting;

  const [{ lastRecord }] = file.sql(
    'select max(rowid) as lastRecord from toolgate_journal where run_id = ?',
    damaged,
  );

  async function look() {
    logs.length = 0;
    const inbox = (await approvals.list({ viewer: bob })).items.map((each) => each.workflowRunId);
    const logged = logs.some((line) => line.includes(damaged));
    const recorded = new Set();
    const read = async () => {
      for await (const record of toolgate.evidence.records()) recorded.add(record.workflowRunId);
    };
    const error = await read().catch((thrown) => thrown);
    return { inbox, logged, recorded: [...recorded], error: error?.name };
  }

  const db = new Sqlite(file.path).exec('pragma synchronous = off');
  for (const [table, where] of [
    ['toolgate_journal', `rowid = ${lastRecord}`],
    ['toolgate_runs', `id = '${damaged}'`],
  ]) {
    const [row] = file.sql(`select * from ${table} where ${where}`);
    for (const column of Object.keys(row)) {
      if (['id', 'run_id', ...NOT_VOUCHED_FOR].includes(column)) continue;
      for (const value of GARBAGE) {
        db.exec(`update ${table} set ${column} = ${value} where ${where}`);
        // Evidence does not rest on the sealed state, or on the numbers of journal records.
        const intact = table === 'toolgate_journal' && column !== 'evidence';
        expect({ column, value, ...(await look()) }).toEqual({
          column,
          value,
          inbox: [first, last],
          logged: true,
          recorded: intact ? waiting : [first, last],
          error: intact ? undefined : 'IntegrityException',
        });
        db.prepare(`update ${table} set ${column} = ? where ${where}`).run(row[column]);
      }
    }
  }
  db.close();
  expect(await look()).toEqual({ inbox: waiting, logged: false, recorded: waiting });
});
