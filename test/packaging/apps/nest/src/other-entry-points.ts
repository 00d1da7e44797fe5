// Their declarations must compile without Swagger, Fastify, GraphQL, an MCP SDK or an ORM.
export type * as approvalConsole from 'toolgate/console';
export type * as chat from 'toolgate/chat';
export type * as mcp from 'toolgate/mcp';
export type * as testing from 'toolgate/testing';
export type * as transactions from 'toolgate/transactions';
