import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module.js';

async function main() {
  const app = await NestFactory.create(AppModule, { logger: ['error'] });
  await app.listen(0, '127.0.0.1');
  const replies = [];
  for (const user of ['ann', 'cho', 'banned']) {
    const reply = await fetch(await app.getUrl(), { method: 'POST', headers: { 'x-user': user } });
    replies.push({ status: reply.status, body: await reply.text() });
  }
  await app.close();
  console.log(JSON.stringify(replies));
}

void main();
