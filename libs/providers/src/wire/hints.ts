/** Well-known mistakes, by what the services say about them. */
const HINTS: readonly [RegExp, string][] = [
  [
    /model_not_found|model.{0,120}(not found|does not exist)|"model: |DeploymentNotFound/i,
    'Check the model id, and that this account or server has it.',
  ],
  [
    /tools with reasoning_effort|\/v1\/responses/i,
    "This model needs api: 'responses', or providerOptions: { reasoning_effort: 'none' } on Chat Completions.",
  ],
  [
    /enable-auto-tool-choice/,
    'Start vLLM with --enable-auto-tool-choice and a --tool-call-parser.',
  ],
  [/does not support tools|support tool use/i, 'This model cannot call tools.'],
  [/\b(temperature|top_p|top_k)\b/, 'Check the sampling settings: many models take none.'],
  [/tool_choice/, "This model may not take a forced toolChoice; use 'auto'."],
  [/max_(completion_|output_)?tokens/, "Check maxTokens against this model's limit."],
  [
    /grammar|too complex|Invalid schema/i,
    'A schema was refused: simplify it, or make fewer tools strict.',
  ],
];

/** Advice for a refused request. */
export function hintFor(status: number, text: string): string | undefined {
  if (status < 400) return 'Redirects are not followed: set baseURL to the final address.';
  if (status === 401) return 'Check apiKey. A key from the environment is not sent to a baseURL.';
  if (status === 429 || status >= 500) return undefined;
  const hint = HINTS.find(([pattern]) => pattern.test(text))?.[1];
  return hint ?? (status === 404 ? 'Check baseURL and the model id.' : undefined);
}
