import { describe, expect, test } from '@jest/globals';
import { verifyEvidence } from 'toolgate';
import { ann, until } from '../support/desk.js';
import { ADAPTERS, consoleApp } from './console-app.js';

describe.each(Object.keys(ADAPTERS))('who may do what, on %s', (adapter) => {
  test('each route is open only to those it is for', async () => {
    const { call, suspend, refunds } = await consoleApp({ adapter });
    const { workflowRunId: run, approvals } = await suspend();
    const approval = `approvals/${approvals[0].approvalId}`;
    const users = [null, 'ann', 'customer', 'bob', 'auditor', 'foreign', 'tenantless'];
    const expected = {
      '/toolgate': '401 200 200 200 200 200 200',
      viewer: '401 200 200 200 200 200 200',
      [approval]: '401 403 403 200 403 404 404',
      [`runs/${run}/result`]: '401 202 404 404 404 404 404',
      [`runs/${run}`]: '401 403 403 403 200 404 404',
      runs: '401 403 403 403 200 200 200',
      catalogue: '401 403 403 403 200 200 200',
      evidence: '401 403 403 403 200 404 404',
      limits: '401 403 403 403 403 200 200',
    };
    const statuses = async (path, who, body?) =>
      (await Promise.all(who.map(async (user) => (await call(user, path, body)).status))).join(' ');
    const found = {};
    for (const path of Object.keys(expected)) found[path] = await statuses(path, users);
    expect(found).toEqual(expected);

    const others = users.filter((user) => user !== 'bob');
    expect(await statuses(`${approval}/approve`, others, {})).toBe('401 403 403 403 404 404');
    expect(await statuses(`${approval}/reject`, others, {})).toBe('401 403 403 403 404 404');
    for (const user of others.slice(1))
      expect((await call(user, 'approvals')).body.items).toEqual([]);
    expect((await call('bob', approval)).body.status).toBe('pending');
    expect(refunds).toEqual([]);
  });

  test('runs and evidence are those of the tenant alone', async () => {
    const { call, suspend, toolgate } = await consoleApp({ adapter });
    const runs = {};
    for (const user of ['admin', 'foreign', 'tenantless'])
      runs[user] = (await suspend({ user })).workflowRunId;

    for (const [user, id] of Object.entries(runs)) {
      expect((await call(user, 'runs?status=suspended')).body.items).toMatchObject([
        { workflowRunId: id },
      ]);
      const { text, headers } = await call(user, 'evidence');
      expect(Object.values(runs).filter((each) => text.includes(each))).toEqual([id]);
      expect(headers.get('content-disposition')).toContain('attachment');
      expect(
        await verifyEvidence(text, {
          publicKey: await toolgate.evidence.publicKey(),
          allowFiltered: true,
        }),
      ).toMatchObject({ ok: true, runs: 2 });
      // The second run is the record of this download.
      const exported = text.split('\n').filter((line) => line.includes('"event":"exported"'));
      const { id: actorId, tenantId = null } = (await call(user, 'viewer')).body;
      expect(exported.map((line) => JSON.parse(line))).toMatchObject([
        { family: 'control', actorId, tenantId, filter: { tenantId } },
      ]);
    }
    expect((await call('foreign', `evidence?workflowRunId=${runs.admin}`)).text).not.toContain(
      '"family"',
    );
    expect((await call('auditor', `runs/${runs.admin}`)).body).toMatchObject({
      turns: [{ modelName: 'm', usage: { inputTokens: 412 } }],
      calls: [{ toolName: 'refund', outcome: 'waiting' }],
    });
  });

  test('a challenge token opens its own run, from a header, and approves nothing', async () => {
    const { call, suspend, toolgate } = await consoleApp({ adapter });
    const { resultUrl, challenge, workflowRunId, approvals } = await suspend();
    const other = await suspend();
    const bearing = async (token, path, body?) =>
      (await call(null, path, body, { 'toolgate-challenge': token })).status;

    expect(resultUrl).not.toContain(challenge);
    expect(await bearing(challenge, resultUrl)).toBe(202);
    expect(await bearing(challenge, `runs/${workflowRunId}/resume`, {})).toBe(202);
    expect(await bearing(other.challenge, resultUrl)).toBe(404);
    expect(await bearing(`${workflowRunId}.wrong`, resultUrl)).toBe(404);
    expect(await bearing('', `${resultUrl}?challenge=${challenge}`)).toBe(401);
    expect(await bearing(challenge, `runs/${workflowRunId}`)).toBe(401);
    expect(await bearing(challenge, `approvals/${approvals[0].approvalId}/approve`, {})).toBe(401);

    await toolgate.runs.cancel(workflowRunId);
    await toolgate.runs.erase(ann);
    expect(await bearing(challenge, resultUrl)).toBe(410);
  });

  test('another site cannot approve or read, even where CORS lets it ask', async () => {
    const { call, suspend, model, refunds, url } = await consoleApp({
      adapter,
      console: { trustedOrigins: ['https://admin.example.com'] },
      configure: (app) => app.enableCors({ origin: true, credentials: true }),
    });
    const approve = `approvals/${(await suspend()).approvals[0].approvalId}/approve`;
    for (const headers of [
      { 'sec-fetch-site': 'cross-site' },
      { 'sec-fetch-site': 'same-site', origin: 'https://blog.example.com' },
      { origin: 'https://other.example' },
      { origin: 'null' },
    ]) {
      expect((await call('bob', approve, {}, headers)).body.reason).toBe('cross-site');
      expect((await call('bob', 'approvals', undefined, headers)).status).toBe(403);
    }
    for (const type of ['text/plain', 'application/x-www-form-urlencoded']) {
      expect((await call('bob', approve, 'comment=x', { 'content-type': type })).status).toBe(415);
    }
    expect((await call('bob', 'approvals', undefined, { origin: url })).body.items).toHaveLength(1);

    model.says('Refunded');
    const trusted = { 'sec-fetch-site': 'cross-site', origin: 'https://admin.example.com' };
    expect((await call('bob', approve, {}, trusted)).status).toBe(200);
    await until(() => refunds.length === 1);
  });

  test('nothing is cached or framed, and the page runs only its own code', async () => {
    const { call } = await consoleApp({ adapter });
    for (const [user, path] of [
      ['bob', '/toolgate'],
      ['bob', 'approvals'],
      ['auditor', 'evidence'],
      [null, 'approvals'],
    ]) {
      const { headers } = await call(user, path);
      expect(headers.get('cache-control')).toBe('no-store');
      expect(headers.get('content-security-policy')).toMatch(
        /^default-src 'none';.*frame-ancestors 'none'/,
      );
      expect(headers.get('content-security-policy')).not.toMatch(/unsafe|\*|https?:/);
    }
  });
});
