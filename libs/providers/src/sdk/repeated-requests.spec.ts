import { expect, test } from '@jest/globals';
import { WIRE_APIS } from '../../../../test/support/wire-server.js';
import {
  modelRequest,
  user,
  useWireServer,
} from '../../../../test/support/wire-server-fixtures.js';

const server = await useWireServer();

test.each(WIRE_APIS)('%s: overlapping requests of all sizes keep their own bodies', async (api) => {
  const provider = server.provider(api);
  server.handler = ({ messages }) => messages[0].text;
  const converse = async (letter) => {
    for (const length of [30_000, 20_000, 10, 31_000, 5000, 3_000_000, 17_000]) {
      const text = letter.repeat(length);
      const reply = await provider.generate(modelRequest(api, { messages: [user(text)] }));
      expect(reply.text === text).toBe(true);
    }
  };
  await Promise.all(['a', 'b', 'é'].map(converse));
});

test.each(WIRE_APIS)('%s: later requests have the headers of the first', async (api) => {
  const provider = server.provider(api, { headers: { 'x-team': 'desk' } });
  server.reply('one', 'two');
  await provider.generate(modelRequest(api));
  await provider.generate(modelRequest(api));
  expect(server.requests[0].headers['x-team']).toBe('desk');
  expect(server.requests[1].headers).toEqual(server.requests[0].headers);
});
