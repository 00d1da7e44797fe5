// An MCP server for the stdio tests. With `modern`, it refuses the 2025 protocol.
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';

serveStdio(
  () => {
    const server = new McpServer({ name: 'child', version: '1' });
    server.registerTool('about', { description: 'Describes the process' }, () => ({
      content: [],
      structuredContent: { pid: process.pid, env: process.env },
    }));
    server.registerTool('crash', { description: 'Exits' }, () => process.exit(1));
    return server;
  },
  process.argv[2] === 'modern' ? { legacy: 'reject' } : {},
);
