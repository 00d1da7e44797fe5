import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { sqliteStore } from 'toolgate/sqlite';
import { createToolgate, defineTool, PolicyConfiguration } from 'toolgate/standalone';
import { corpusPath } from '../support/corpus.js';
import { WIRE_APIS, WIRE_MODELS, WireServer } from '../support/wire-server.js';

const cases = readFileSync(corpusPath('bfcl', 'cases.jsonl'), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));

/** For each call: each required field left out, and each given field mistyped or off its enum. */
function mutantsOf({ tools, calls }) {
  return calls.flatMap(({ name, arguments: input }) => {
    const { required = [], properties } = tools.find((tool) => tool.name === name).parameters;
    const changes = required.map((field) => ['missing', field, undefined]);
    for (const field of Object.keys(input)) {
      const { type, enum: members } = properties[field] ?? {};
      if (type) changes.push(['type', field, type === 'string' ? { a: 1 } : 'seven']);
      if (members) changes.push(['enum', field, type === 'integer' ? -987_654 : 'not listed']);
    }
    return changes.map(([kind, field, value]) => ({
      kind,
      name,
      arguments: { ...input, [field]: value },
    }));
  });
}

let wire;
beforeAll(async () => void (wire = await WireServer.start()));
afterAll(() => wire.close());

describe.each(WIRE_APIS)('on %s', (api) => {
  /** Has the model make the mutants, and then the true calls, through a Toolgate of the case's own. */
  async function play(entry, mutants, streams) {
    const received = [];
    const toolgate = await createToolgate({
      requirePrincipal: false,
      providers: { wire: wire.provider(api) },
      policy: PolicyConfiguration.preview(),
      store: sqliteStore({ path: ':memory:' }),
      secret: 'a-secret-for-tests-of-32-characters',
      recovery: false,
      bounds: { maxCallsPerStep: 512 },
      logger: { warn() {}, error() {} },
      tools: entry.tools.map(({ name, description, parameters }) =>
        defineTool({
          name,
          description,
          inputType: parameters,
          // Reads, since a write is skipped after a failed one whether it is valid or not.
          sideEffectLevel: 'READ_ONLY',
          security: { permission: 'bfcl', risk: 'LOW', approval: 'AUTO' },
          execute: (input) => (received.push({ name, arguments: input }), 'Reached'),
        }),
      ),
    });
    const names = entry.tools.map(({ name }) => name);
    const operation = toolgate.operation({ name: 'case', model: WIRE_MODELS[api], tools: names });
    const batches = [mutants, entry.calls].filter((batch) => batch.length > 0);
    wire.reset();
    // Like a model, it knows each tool only by the name in the request.
    wire.handler = ({ tools }) => ({
      text: 'Done',
      calls: batches.shift()?.map((call) => ({
        name: tools[names.indexOf(call.name)].name,
        arguments: call.arguments,
      })),
    });
    try {
      if (!streams) await operation(entry.id);
      else await operation.stream(entry.id).forEach(() => undefined);
    } finally {
      await toolgate.close();
    }
    const results = wire.requests.at(-1).messages.flatMap((message) => message.results ?? []);
    return { received, reached: results.map(({ content }) => content === 'Reached') };
  }

  test('every call reaches its tool unchanged, and no mutant does', async () => {
    const counts = { calls: 0, missing: 0, type: 0, enum: 0 };
    for (const [index, entry] of cases.entries()) {
      const mutants = mutantsOf(entry);
      const { received, reached } = await play(entry, mutants, index % 2 === 1);
      expect([entry.id, received]).toEqual([entry.id, entry.calls]);
      expect(reached).toEqual([...mutants.map(() => false), ...entry.calls.map(() => true)]);
      counts.calls += received.length;
      for (const { kind } of mutants) counts[kind]++;
    }
    expect(counts).toEqual({ calls: 1971, missing: 4009, type: 5336, enum: 281 });
  }, 600_000);
});
