import {
  compileInput,
  ConfigurationException,
  isRecord,
  SchemaError,
  type JsonSchema,
  type ToolDeclaration,
} from '#core';
import { hasValidHeaderMarks } from '../header-marks.js';
import type { RemoteServerOptions, RemoteToolOptions } from './options.js';
import { isTaskOnly, type Listing, type RemoteServer } from './remote-server.js';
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

/** Why the protocol forbids calling a tool, if it does. */
function obstacleTo({ tools, connection }: Listing, name: string): string | undefined {
  const tool = tools.get(name)!;
  if (isTaskOnly(tool)) return 'runs only as a task';
  const isMirrored = connection.mirrorsFields && isRecord(tool.inputSchema);
  return isMirrored && !hasValidHeaderMarks(tool.inputSchema)
    ? 'has an x-mcp-header that is not valid'
    : undefined;
}

/** Nobody asked for these by name, so one that cannot be used is left out with a warning. */
function allTools(server: RemoteServer, listing: Listing, defaults: RemoteToolOptions) {
  const usable: ToolDeclaration[] = [];
  const unusable: string[] = [];
  for (const name of listing.tools.keys()) {
    const tool = declare(server, listing, name, defaults);
    const obstacle = obstacleTo(listing, name);
    if (obstacle) unusable.push(`${quoted(name)} (it ${obstacle})`);
    else if (isUsable(tool)) usable.push(tool);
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
  const problems = Object.keys(tools).flatMap((name) => {
    const obstacle = obstacleTo(listing, name);
    if (!obstacle) return [];
    return {
      where: `mcpServers.${server.name}`,
      problem: `The tool ${quoted(name)} ${obstacle}, so it cannot be called.`,
      remedy: 'Take it out of tools, or change it on the server.',
    };
  });
  if (problems.length > 0) throw new ConfigurationException(problems);
  return Object.entries(tools).map(([name, options]) =>
    declare(server, listing, name, { ...defaults, ...options }),
  );
}
