import { createToolgate, defineTool, PolicyConfiguration } from 'toolgate/standalone';

export const gate = createToolgate({
  providers: {},
  policy: PolicyConfiguration.secure(),
  tools: [
    defineTool({
      name: 'wipe',
      description: 'Delete an account',
      inputType: { type: 'object' },
      security: { permission: 'account.delete' },
      execute() {},
    }),
  ],
});
