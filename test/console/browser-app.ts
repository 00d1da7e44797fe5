import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll } from '@jest/globals';
import { UnauthorizedException, type ExecutionContext } from '@nestjs/common';
import { jwtVerify, SignJWT } from 'jose';
import type { Page } from 'playwright-core';
import { postgresStore } from 'toolgate/postgres';
import { describeWith } from '../support/describe-with.js';
import { startPostgres, type TestPostgres } from '../support/postgres.js';
import { describeInBrowser, openPage } from './browser.js';
import { consoleApp, USERS } from './console-app.js';

const TOKEN_LIFE_MS = 3_600_000;

let postgres: TestPostgres;

/** `describe` with Chromium and PostgreSQL. Each is started once, so use one of these in a file. */
export function describeConsole(name: string, body: () => void): void {
  describeWith('postgres')('on PostgreSQL', () =>
    describeInBrowser(name, () => {
      beforeAll(async () => void (postgres = await startPostgres({ fsync: 'off' })), 60_000);
      afterAll(() => postgres.stop());
      body();
    }),
  );
}

/** Signs tokens, and checks them as most guards do: one that has expired gets a bare 403. */
function tokenIssuer() {
  const key = randomBytes(32);
  let skippedMs = 0;
  const now = () => Date.now() + skippedMs;
  return {
    tokenFor: (user) =>
      new SignJWT({ user: typeof user === 'string' ? USERS[user] : user })
        .setProtectedHeader({ alg: 'HS256' })
        .setExpirationTime(new Date(now() + TOKEN_LIFE_MS))
        .sign(key),
    expireTokens: () => void (skippedMs += TOKEN_LIFE_MS),
    guard: {
      async canActivate(context: ExecutionContext) {
        const request = context.switchToHttp().getRequest();
        const { authorization = '', cookie = '' } = request.headers;
        const token = authorization.replace('Bearer ', '') || cookie.replace('token=', '');
        if (!token) throw new UnauthorizedException();
        const verified = jwtVerify(token, key, { currentDate: new Date(now()) });
        request.user = (await verified.catch(() => undefined))?.payload.user;
        return request.user !== undefined;
      },
    },
  };
}

/**
 * `consoleApp` on a database of its own, behind signed tokens. A user is a principal or a name from
 * `USERS`, in which `admin` has every permission in tenant t1, and `foreign` in t2.
 */
export async function browserApp({ toolgate = {}, ...options } = {}) {
  const connectionString = await postgres.createDatabase();
  const { guard, tokenFor, expireTokens } = tokenIssuer();
  const made = await consoleApp({
    ...options,
    toolgate: { store: postgresStore({ connectionString }), ...toolgate },
    guard,
    credentials: async (user) => ({ authorization: `Bearer ${await tokenFor(user)}` }),
  });

  /** Opens a place such as `#/runs` in a new profile, with the user's token as a cookie. */
  async function open(user?, place = ''): Promise<Page> {
    const cookie = user && { name: 'token', value: await tokenFor(user) };
    return openPage(new URL(place, `${made.url}/toolgate`).href, cookie);
  }
  return { ...made, connectionString, open, tokenFor, expireTokens };
}

/** Follows a link such as `#/runs`. */
export const go = (page: Page, place: string) => page.goto(new URL(place, page.url()).href);

/** Spares a test the wait for the next poll, as coming back to the tab does. */
export const poll = (page: Page) =>
  page.evaluate(() => void document.dispatchEvent(new Event('visibilitychange')));
