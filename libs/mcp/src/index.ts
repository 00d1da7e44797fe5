export { mcpServer } from './client/mcp-server.js';
export type {
  HttpServerOptions,
  RemoteServerOptions,
  RemoteToolOptions,
  StdioServerOptions,
} from './client/options.js';
export { McpServerModule } from './server/mcp-server-module.js';
export type { McpCallStatus } from './server/answers.js';
export type { McpServerModuleOptions } from './server/options.js';
