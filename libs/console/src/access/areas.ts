/** Each area of the console, and the permission that opens it unless the application names another. */
export const AREA_PERMISSIONS = {
  runs: 'toolgate.runs.read',
  // Named so that a role which is given `toolgate.runs.*` or `toolgate.*.read` does not get it.
  content: 'toolgate.content.reveal',
  evidence: 'toolgate.evidence.read',
  disclose: 'toolgate.evidence.disclose',
  replay: 'toolgate.policy.replay',
  catalogue: 'toolgate.catalogue.read',
  usage: 'toolgate.usage.read',
  erasure: 'toolgate.data.erase',
  system: 'toolgate.system.manage',
  attention: 'toolgate.attention.read',
  act: 'toolgate.controls.act',
  pause: 'toolgate.controls.pause',
} as const;
