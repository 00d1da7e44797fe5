import { setTimeout as sleep } from 'node:timers/promises';
import { corpusPath } from '../support/corpus.js';
import { folderWith, freePort, ServerProcess } from '../support/server-process.js';

const COMPLAINT =
  /error parsing grammar|failed to parse grammar|unsupported grammar|conversion (failed|was incomplete)/i;

/** A real llama-server on loopback, with a model that knows no language. */
export async function startLlamaServer() {
  if (!folderWith(['llama-server'])) {
    throw new Error("test:llama needs llama-server on the PATH, such as conda-forge's llama.cpp.");
  }
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const flags = `--host 127.0.0.1 --port ${port} --offline --jinja -t 1 -c 16384 -np 1`;
  const sampling = '--temp 1 --top-k 0 --top-p 1 --min-p 0';
  const server = new ServerProcess(
    'llama-server',
    ['-m', corpusPath('llama', 'tiny.gguf'), ...`${flags} ${sampling}`.split(' ')],
    /server is listening/,
  );
  let log = '';
  server.onOutput = (text) => (log += text);
  await server.start();

  /** Sends a tool's schema as it is, with no Toolgate in between. */
  async function sendRaw(parameters: object): Promise<number> {
    const response = await fetch(`${url}/v1/chat/completions`, {
      method: 'POST',
      body: JSON.stringify({
        max_tokens: 1,
        messages: [{ role: 'user', content: 'Hi' }],
        tools: [{ type: 'function', function: { name: 'raw', description: 'Raw', parameters } }],
      }),
    });
    await response.arrayBuffer();
    return response.status;
  }

  let marks = 0;

  /**
   * What the server has logged against grammars since the last call. The log lags behind the
   * replies, so a broken grammar is sent to mark its end. That also shows that errors reach it.
   */
  async function complaints(): Promise<string[]> {
    const mark = `mark${++marks}x`;
    await sendRaw({
      type: 'object',
      properties: { a: { type: 'string', pattern: `^\\d${mark}$` } },
    });
    const ending = new RegExp(`error parsing grammar.*${mark}[^]*?failed to parse grammar`);
    for (let waits = 0; !ending.test(log); waits++) {
      if (waits > 1000) throw new Error('This llama-server did not log the broken grammar.');
      await sleep(10);
    }
    const lines = log.slice(0, log.search(ending)).split('\n');
    log = '';
    return lines.filter((line) => COMPLAINT.test(line));
  }

  return { url, sendRaw, complaints, stop: () => server.end('SIGKILL') };
}
