import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { WorkList } from '../../libs/console/ui/data/work-list.js';

const ids = (most) => fc.array(fc.nat(999), { maxLength: most, size: 'max' });
const changes = fc.array(fc.record({ added: ids(90), removed: ids(400), more: fc.boolean() }));

test('a list of work keeps its order, misses nothing before its end, and knows what has gone', async () => {
  const property = fc.asyncProperty(ids(300), changes, async (first, rounds) => {
    const stored = new Set(first);
    const sorted = () => [...stored].sort((a, b) => a - b);
    const read = async ({ cursor = '-1', limit }) => {
      const rest = sorted().filter((id) => id > Number(cursor));
      const items = rest.slice(0, Number(limit)).map((id) => ({ id }));
      return { items, nextCursor: rest.length > items.length ? `${items.at(-1).id}` : undefined };
    };
    const list = new WorkList(read, ({ id }) => `${id}`, NaN);
    let before = (await list.refresh()).items;

    for (const { added, removed, more } of rounds) {
      for (const id of removed) stored.delete(id);
      for (const id of added) stored.add(id);
      if (more) list.askForMore();
      const { items, gone, nextCursor } = await list.refresh();
      const open = items.filter((item) => !gone.has(item)).map(({ id }) => id);
      expect(items.slice(0, before.length)).toEqual(before);
      expect(open.sort((a, b) => a - b)).toEqual(
        sorted().filter((id) => id <= Number(nextCursor ?? Infinity)),
      );
      expect([...gone].filter(({ id }) => stored.has(id))).toEqual([]);
      before = items;
    }
  });
  await fc.assert(property, { seed: 17, numRuns: 40 });
});
