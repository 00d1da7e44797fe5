import { Injectable, Scope, SetMetadata, ValidationPipe, VersioningType } from '@nestjs/common';
import { DocumentBuilder, SwaggerModule } from '@nestjs/swagger';
import { describe, expect, test } from '@jest/globals';
import { map } from 'rxjs';
import { ADAPTERS, AuthGuard, consoleApp } from './console-app.js';

test.each([
  [{ console: { guards: undefined } }, 'at least one guard'],
  [{ console: { guards: [] } }, 'at least one guard'],
  [{ console: { guards: [class NotAGuard {}] } }, 'canActivate'],
  [{ toolgate: { principal: undefined } }, "ToolgateModule's principal"],
  [{ console: { path: ':tenant/console' } }, 'plain path'],
  [{ console: { auth: 'jwt' } }, "'cookie' or 'bearer'"],
  [{ console: { permissions: { run: 'admin' } } }, 'The areas are runs, content, evidence'],
  [{ console: { permissions: { runs: '' } } }, 'empty permission'],
  [{ console: { trustedOrigins: ['*'] } }, 'must be an origin'],
])('it refuses to start with %o', async (options, message) => {
  await expect(consoleApp(options)).rejects.toMatchObject({
    name: 'ConfigurationException',
    message: expect.stringContaining(message),
  });
});

describe.each(Object.keys(ADAPTERS))('inside an application, on %s', (adapter) => {
  test.each([
    ['v/app', undefined, '/v/app', '/v/app'],
    ['/:region', undefined, '/eu', '/eu'],
    ['api', { exclude: ['ops/ai', 'ops/ai/{*rest}'] }, '/api', ''],
  ])('it follows the global prefix %s', async (prefix, options, appAt, consoleAt) => {
    const { call, suspend } = await consoleApp({
      adapter,
      console: { path: '/ops/ai/' },
      configure: (app) => app.setGlobalPrefix(prefix, options),
    });
    const { resultUrl, workflowRunId } = await suspend({ path: `${appAt}/ask` });
    expect(resultUrl).toBe(`${consoleAt}/ops/ai/api/runs/${workflowRunId}/result`);
    expect((await call('ann', resultUrl)).status).toBe(202);
    expect((await call('bob', `${consoleAt}/ops/ai`)).text).toMatch(/^<!doctype html>/);
  });

  test('versioning, global pipes and response envelopes leave it alone', async () => {
    const { call, suspend } = await consoleApp({
      adapter,
      configure: (app) =>
        app
          .enableVersioning({ type: VersioningType.URI, defaultVersion: '1' })
          .useGlobalPipes(
            new ValidationPipe({ forbidNonWhitelisted: true, whitelist: true, transform: true }),
          )
          .useGlobalInterceptors({
            intercept: (_, next) => next.handle().pipe(map((data) => ({ data }))),
          }),
    });
    const { approvals } = await suspend({ path: '/v1/ask' });
    const { body } = await call('bob', `approvals/${approvals[0].approvalId}/reject`, {
      reason: 'No',
    });
    expect(body.decisions).toMatchObject([{ note: 'No' }]);
  });

  test('every guard counts, whether it is request-scoped or an instance', async () => {
    @Injectable({ scope: Scope.REQUEST })
    class ScopedGuard extends AuthGuard {}
    const staffOnly = {
      canActivate: (context) => context.switchToHttp().getRequest().user.id === 'bob',
    };
    const { call, suspend } = await consoleApp({
      adapter,
      console: { guards: [ScopedGuard, staffOnly] },
    });
    const { resultUrl, challenge } = await suspend();
    expect((await call('bob', 'approvals')).status).toBe(200);
    expect((await call('cho', 'approvals')).status).toBe(403);
    expect((await call('ann', resultUrl)).status).toBe(403);
    expect(
      (await call(null, resultUrl, undefined, { 'toolgate-challenge': challenge })).status,
    ).toBe(202);
  });

  test('a guard that lets an anonymous caller through opens nothing', async () => {
    const { call, suspend } = await consoleApp({
      adapter,
      console: { guards: [{ canActivate: () => true }] },
    });
    const { resultUrl } = await suspend();
    for (const path of ['approvals', 'runs', 'evidence', resultUrl])
      expect((await call(null, path)).status).toBe(401);
  });

  test('with bearer tokens only the empty page is public, even under a global guard', async () => {
    const { call } = await consoleApp({
      adapter,
      console: {
        auth: 'bearer',
        pageDecorators: [SetMetadata('public', true)],
        permissions: { runs: 'payment.refund:approve' },
      },
      configure: (app) =>
        app.useGlobalGuards({
          canActivate: (context) =>
            Reflect.getMetadata('public', context.getClass()) ??
            'authorization' in context.switchToHttp().getRequest().headers,
        }),
    });
    expect((await call(null, '/toolgate')).text).toContain('data-auth="bearer"');
    expect((await call(null, 'viewer')).status).toBe(403);
    const asBob = (path) => call(null, path, undefined, { authorization: 'Bearer bob' });
    expect((await asBob('viewer')).body).toEqual({
      id: 'bob',
      tenantId: 't1',
      permissions: ['payment.refund:approve'],
      areas: ['runs'],
    });
    expect((await asBob('runs')).status).toBe(200);
  });

  test('its routes are in the OpenAPI document', async () => {
    const { app } = await consoleApp({ adapter, console: { auth: 'bearer' } });
    const { paths } = SwaggerModule.createDocument(app, new DocumentBuilder().build());
    const own = Object.keys(paths).filter((path) => path.startsWith('/toolgate'));
    const lacksSummary = (path) => Object.values(paths[path]).some(({ summary }) => !summary);
    expect([own.includes('/toolgate'), own.filter(lacksSummary)]).toEqual([false, []]);
    expect(paths['/toolgate/api/runs/{workflowRunId}/settle'].post).toMatchObject({
      tags: ['Toolgate'],
      security: [{ bearer: [] }],
      summary: expect.stringContaining('write'),
      parameters: [{ name: 'workflowRunId', in: 'path' }],
      requestBody: {
        content: { 'application/json': { schema: { required: ['idempotencyKey', 'happened'] } } },
      },
      responses: { 409: { description: expect.any(String) } },
    });
    expect(paths['/toolgate/api/approvals'].get.parameters).toMatchObject([
      { name: 'limit', in: 'query', required: false, schema: { type: 'integer' } },
      { name: 'cursor' },
    ]);
  });
});
