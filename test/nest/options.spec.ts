import { expect, test } from '@jest/globals';
import { AiService, ask, Operation, ToolgateModule } from 'toolgate';
import { boot, failure } from './shop.js';

test('start-up lists the unknown options of the module and of a service', async () => {
  @AiService({ durible: true })
  class Assistant {
    @Operation({ model: 'm' })
    help() {
      return ask('Hi');
    }
  }
  const options = { principle: () => undefined, requestOnlyGuards: Assistant };
  const { message } = await failure(boot({ providers: [Assistant], options }));
  expect(message).toContain('options: There is no option "principle". Did you mean "principal"?');
  expect(message).toContain('Assistant: There is no option "durible". Did you mean "durable"?');
  expect(message).toContain('requestOnlyGuards: It is not a list.');
});

test.each([
  [{ useFactory() {}, injects: [] }, 'Did you mean "inject"?'],
  [{ useFactory() {}, rules: [] }, 'There is no option "rules".'],
  [{ imports: [] }, 'Give one of useFactory, useClass and useExisting.'],
  [{ useFactory() {}, useClass: Object }, 'Give one of useFactory, useClass and useExisting.'],
])('forRootAsync refuses %j', (options, message) => {
  expect(() => ToolgateModule.forRootAsync(options)).toThrow(message);
});
