// The application that wrote the fixtures, and that opens them again. It takes the library as an
// argument, so that both releases run the same declarations. Changing a tool voids its approvals.
import 'reflect-metadata';
import { randomUUID } from 'node:crypto';
import { IsIn, IsInt, IsOptional, IsString, Max, Min } from 'class-validator';
import { z } from 'zod';

export const SECRET = 'the-secret-of-the-upgrade-fixtures';
export const ann = { id: 'ann', tenantId: 't1', permissions: ['pay'] };
export const bob = { id: 'bob', tenantId: 't1', permissions: ['pay:approve'] };

/** The fixtures stay as old as they are, so nothing in them may run out unless it is meant to. */
const NINETY_YEARS_MS = 90 * 365 * 24 * 3_600_000;

class Refund {}
for (const [field, type, ...decorators] of [
  ['orderId', String, IsString()],
  ['cents', Number, IsInt(), Min(1), Max(100_000)],
  ['reason', String, IsOptional(), IsIn(['damaged', 'late'])],
]) {
  Reflect.defineMetadata('design:type', type, Refund.prototype, field);
  for (const decorate of decorators) decorate(Refund.prototype, field);
}

const Payment = z.object({ to: z.string(), cents: z.number().int() });
const Transfer = Payment.extend({
  reference: z.string().default(() => randomUUID()),
  requestedAt: z.number().default(() => Date.now()),
});

/**
 * A message is the call that the model should make, or plain text. The answer is the call's
 * result, or everything that the user has said. `hold` can delay a write or a reply.
 * `naming` gives the options that name a tool or the operation, for a release that renames them.
 */
export async function openShop(
  { standalone, testing },
  store,
  { hold, naming = (name) => ({ name }), ...options } = {},
) {
  const { createToolgate, defineTool, PolicyConfiguration, runAs } = standalone;
  const paid = [];
  const tool = (name, inputType, approval, more) =>
    defineTool({
      trust: 'trusted',
      ...naming(name),
      description: `Make a ${name}`,
      inputType,
      sideEffectLevel: 'WRITE',
      security: { permission: 'pay', risk: 'LOW', approval },
      async execute(input, { idempotencyKey }) {
        paid.push({ tool: name, input: { ...input }, idempotencyKey });
        await hold?.('write', input);
        return { receipt: `${name} of ${input.cents}` };
      },
      ...more,
    });
  const tools = [
    tool('refund', Refund, 'HUMAN_REQUIRED'),
    tool('transfer', Transfer, 'HUMAN_REQUIRED'),
    tool('advance', Payment, 'HUMAN_REQUIRED_WITH_TIMEOUT'),
    tool('payout', Payment, 'AUTO', { effectKey: ({ to }) => to }),
    tool('credit', Payment, 'AUTO', {
      limits: [
        {
          name: 'total',
          per: 'tenant',
          amount: ({ cents }) => cents,
          max: 100,
          windowMs: NINETY_YEARS_MS,
        },
      ],
    }),
  ];
  const model = new testing.FakeModel().otherwise(async ({ messages }) => {
    const last = messages.at(-1);
    if (last.role === 'tool') {
      await hold?.('reply', JSON.parse(messages[0].text).input);
      return last.results[0].content;
    }
    if (last.text.startsWith('{')) return { calls: [JSON.parse(last.text)] };
    return messages.flatMap(({ role, text }) => (role === 'user' ? text : [])).join(' / ');
  });
  const names = tools.map(({ name }) => name);
  const toolgate = await createToolgate({
    providers: { fake: model },
    policy: PolicyConfiguration.secure({
      allowedProviders: ['fake'],
      allowedModels: ['m'],
      allowedTools: names,
      allowedPermissions: ['pay'],
      allowWorkflowResume: true,
    }),
    tools,
    store,
    secret: SECRET,
    recovery: false,
    retentionMs: NINETY_YEARS_MS,
    ...options,
  });
  const serve = toolgate.operation({ ...naming('serve'), model: 'm', tools: names });
  const say = (text, askOptions) => runAs(ann, () => serve(text, askOptions));
  const call = (name, input, askOptions) => say(JSON.stringify({ name, input }), askOptions);
  return { toolgate, model, paid, say, call };
}
