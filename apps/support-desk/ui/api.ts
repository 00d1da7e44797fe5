import type { ChatHistory } from 'toolgate/chat';
import type { Order } from '../src/shop/order.js';

export interface Shop {
  readonly model: string;
  readonly orders: readonly Order[];
  /** Latest first. */
  readonly chats: readonly { readonly conversationId: string; readonly title: string }[];
}

export class SignedOut extends Error {}

async function request(path: string, init?: RequestInit): Promise<Response> {
  const response = await fetch(path, { ...init, signal: AbortSignal.timeout(10_000) });
  if (response.status === 401) throw new SignedOut();
  if (!response.ok) throw new Error(`The shop answered ${response.status}.`);
  return response;
}

const get = async (path: string) => (await request(path)).json();
const post = (path: string, body: object) =>
  request(path, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(body),
  });

export const signIn = (role: 'customer' | 'manager') => post('/api/sign-in', { role });

export async function readShop(): Promise<Shop> {
  const [shop, { items }] = await Promise.all([get('/api/shop'), get('/api/chat')]);
  return { ...shop, chats: items };
}

export const readHistory = (chatId: string): Promise<ChatHistory> => get(`/api/chat/${chatId}`);

/** Ends the run. `chat.stop()` would only close the connection. */
export const stop = (chatId: string, workflowRunId?: string) =>
  post(`/api/chat/${chatId}/stop`, { workflowRunId });
