import { ConfigurationException } from '#core';

/**
 * Waits for the import of an optional peer. Peers load on first use, so that the client, the server
 * and Nest can each be left uninstalled.
 */
export function peer<T>(name: string, where: string, loading: Promise<T>): Promise<T> {
  return loading.catch((cause: unknown) => {
    const problem = `The package ${name} could not be loaded.`;
    throw new ConfigurationException([{ where, problem, remedy: `Run: npm install ${name}` }], {
      cause,
    });
  });
}
