/** Variables that hosting platforms set in the processes that they run. */
const PLATFORMS: Readonly<Record<string, string>> = {
  KUBERNETES_SERVICE_HOST: 'Kubernetes',
  NOMAD_ALLOC_ID: 'Nomad',
  AWS_LAMBDA_FUNCTION_NAME: 'AWS Lambda',
  ECS_CONTAINER_METADATA_URI_V4: 'Amazon ECS',
  AWS_EXECUTION_ENV: 'AWS',
  K_SERVICE: 'Cloud Run',
  CLOUD_RUN_JOB: 'Cloud Run',
  GAE_SERVICE: 'App Engine',
  WEBSITE_INSTANCE_ID: 'Azure App Service',
  CONTAINER_APP_NAME: 'Azure Container Apps',
  VCAP_APPLICATION: 'Cloud Foundry',
  DYNO: 'Heroku',
  FLY_APP_NAME: 'Fly.io',
  KOYEB_APP_NAME: 'Koyeb',
  NETLIFY: 'Netlify',
  RAILWAY_ENVIRONMENT_ID: 'Railway',
  RENDER: 'Render',
  VERCEL: 'Vercel',
};

/** Why this process is not taken for development or a test, as the start of a sentence. */
export function whyDeployed(): string | undefined {
  const { env } = process;
  const { NODE_ENV } = env;
  if (NODE_ENV === 'development' || NODE_ENV === 'test') return undefined;
  if (NODE_ENV) return `With NODE_ENV=${NODE_ENV}`;
  const variable = Object.keys(PLATFORMS).find((name) => env[name]);
  return variable && `On ${PLATFORMS[variable]} (${variable} is set, and NODE_ENV is not)`;
}
