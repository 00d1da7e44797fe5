import { peer } from '../peer.js';
import { settingsOf, WHERE, type McpServerModuleOptions } from './options.js';

/** Serves a list of the application's tools to MCP clients. Import it beside `ToolgateModule`. */
export class McpServerModule {
  /**
   * Gives a dynamic module for one route; `imports` takes the promise as it is. Nest is loaded only
   * here, so that the MCP client works without it.
   */
  static async forRoot(options: McpServerModuleOptions): Promise<{ module: new () => object }> {
    await peer('@nestjs/common', WHERE, import('@nestjs/common'));
    const { routeFor } = await import('./route.js');
    return { module: McpServerModule, ...routeFor(settingsOf(options)) };
  }
}
