import { IsInt, Min } from 'class-validator';
import { sqliteStore } from 'toolgate/sqlite';
import {
  AiTool,
  createToolgate,
  FunctionParameter,
  PolicyConfiguration,
} from 'toolgate/standalone';
import { FakeModel } from 'toolgate/testing';

// Its declarations must not need pg or @types/pg.
export type * as postgres from 'toolgate/postgres';

class DoubleInput {
  @FunctionParameter({ description: 'The number' }) @IsInt() @Min(1) n!: number;
}

class Sums {
  @AiTool({
    description: 'Double a number',
    trust: 'trusted',
    permission: 'sums',
    risk: 'LOW',
    approval: 'AUTO',
  })
  double({ n }: DoubleInput) {
    return n * 2;
  }
}

async function main() {
  const model = new FakeModel().calls('double', { n: 21 });
  model.replies(() => `It is ${model.lastResults[0].content}.`);
  const toolgate = await createToolgate({
    requirePrincipal: false,
    providers: { model },
    policy: PolicyConfiguration.preview(),
    store: sqliteStore({ path: ':memory:' }),
    tools: [new Sums()],
  });
  console.log(await toolgate.operation({ name: 'sum', model: 'm', tools: ['double'] })('2 * 21'));
  await toolgate.close();
}

void main();
