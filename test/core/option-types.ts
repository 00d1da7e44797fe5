// Checked by the compiler only: each `@ts-expect-error` fails the type check if its line compiles.
import type { RemoteToolOptions } from 'toolgate/mcp';
import type { ToolDefinition } from 'toolgate/standalone';
import { optionCheck } from '#core';

type Options = { old?: number; added?: number };

optionCheck<Options>({ old: true, added: true });
// @ts-expect-error -- an option that is not listed
optionCheck<Options>({ old: true });
// @ts-expect-error -- a name that is not an option
optionCheck<Options>({ old: true, added: true, removed: true });

// An option that only remote tools have goes here, and into `checkToolOptions.source`.
optionCheck<Omit<RemoteToolOptions, keyof ToolDefinition>>({ isRefusal: true });
