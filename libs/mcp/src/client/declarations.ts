import {
  compileInput,
  ConfigurationException,
  SchemaError,
  type JsonSchema,
  type ToolDeclaration,
} from '#core';
import type { RemoteServerOptions, RemoteToolOptions } from './options.js';
import type { Listing, RemoteServer } from './remote-server.js';
import { RemoteTool } from './remote-tool.js';

const MAX_NAMES_SHOWN = 40;

/** A server's name for a tool, made fit for a log line. */
const quoted = (name: string) => JSON.stringify(name.slice(0, 128));

function declare(
  server: RemoteServer,
  listing: Listing,
  name: string,
  options: RemoteToolOptions,
): ToolDeclaration {
  const { description, inputSchema } = listing.tools.get(name)!;
  const tool = new RemoteTool(server, name, listing, options);
  return {
    name: `${server.name}_${name}`,
    where: `mcpServers.${server.name}, tool ${quoted(name)}`,
    inputType: inputSchema as JsonSchema,
    security: options.security,
    options: {
      ...options,
      description: options.description ?? description ?? '',
    } as ToolDeclaration['options'],
    bind: () => tool,
    verify: () => tool.verify(),
  };
}

function isUsable({ name, inputType, options }: ToolDeclaration): boolean {
  try {
    compileInput(inputType);
  } catch (error) {
    if (error instanceof SchemaError) return false;
    throw error;
  }
  return /^\P{C}{1,256}$/u.test(name) && typeof options.description === 'string';
}

/** Nobody asked for these by name, so one that cannot be used is left out with a warning. */
function allTools(server: RemoteServer, listing: Listing, defaults: RemoteToolOptions) {
  const usable: ToolDeclaration[] = [];
  const unusable: string[] = [];
  for (const name of listing.tools.keys()) {
    const tool = declare(server, listing, name, defaults);
    if (isUsable(tool)) usable.push(tool);
    else unusable.push(quoted(name));
  }
  if (unusable.length === 0) return usable;
  const problem = `has tools whose definitions cannot be used: ${unusable.join(', ')}.`;
  const [first, ...rest] = usable;
  if (!first) throw server.failure(problem);
  return [{ ...first, warnings: [`Its server ${problem} They are left out.`] }, ...rest];
}

/** The tools that the application takes from a server. */
export function declarationsOf(
  server: RemoteServer,
  listing: Listing,
  { tools, defaults = {} }: RemoteServerOptions,
): ToolDeclaration[] {
  if (!tools) return allTools(server, listing, defaults);
  const missing = Object.keys(tools).filter((name) => !listing.tools.has(name));
  if (missing.length > 0) {
    const names = [...listing.tools.keys()].map(quoted);
    const more = names.splice(MAX_NAMES_SHOWN).length;
    throw new ConfigurationException(
      missing.map((name) => ({
        where: `mcpServers.${server.name}`,
        problem: `The server has no tool ${quoted(name)}.`,
        remedy: `It has ${names.join(', ') || 'none'}${more ? ` and ${more} more` : ''}.`,
      })),
    );
  }
  return Object.entries(tools).map(([name, options]) =>
    declare(server, listing, name, { ...defaults, ...options }),
  );
}
