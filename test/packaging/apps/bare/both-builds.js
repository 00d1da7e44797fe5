// Takes each piece from the other build than the one that uses it.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import * as esm from 'toolgate/standalone';
import * as esmTesting from 'toolgate/testing';

const require = createRequire(import.meta.url);
const cjs = require('toolgate/standalone');
assert.notEqual(cjs.createToolgate, esm.createToolgate);

function decorate(type, method, decorator) {
  const { prototype } = type;
  const descriptor = Object.getOwnPropertyDescriptor(prototype, method);
  Object.defineProperty(prototype, method, decorator(prototype, method, descriptor) ?? descriptor);
}

async function interoperate({ TestKit }, other) {
  class Payments {
    refund(input, context) {
      return other.ToolResult.Success(`${input.cents} for ${context.principal.id}`);
    }
  }
  class Assistant {
    resolve(text) {
      return other.ask(text);
    }
  }
  const inputType = { type: 'object', properties: { cents: { type: 'integer' } } };
  decorate(Payments, 'refund', other.AiTool({ description: 'Pay', inputType, permission: 'pay' }));
  decorate(Assistant, 'resolve', other.Operation({ model: 'm', tools: ['refund'] }));
  other.AiService()(Assistant);

  const kit = new TestKit();
  const toolgate = await kit.createToolgate({
    providers: { model: kit.model },
    policy: other.PolicyConfiguration.preview(),
    requirePrincipal: true,
    tools: [new Payments()],
  });
  kit.model.calls('refund', { cents: 5 }).says('Refunded');
  const suspension = await other
    .runAs({ id: 'ann', permissions: ['pay'] }, () => toolgate.create(Assistant).resolve('Help'))
    .catch((error) => error);
  assert.ok(suspension instanceof other.ApprovalSuspendedException, suspension);
  assert.ok(!(suspension instanceof other.PolicyViolationException));

  const approver = { id: 'bob', permissions: ['pay:approve'] };
  await toolgate.approvals.approve(suspension.approvalId, { approver });
  await toolgate.runs.resume(suspension.workflowRunId);
  console.log(kit.model.lastResults[0].content);
  await toolgate.close();
}

await interoperate(esmTesting, cjs);
await interoperate(require('toolgate/testing'), esm);
