/** Each area of the console, and the permission that opens it unless the application names another. */
export const AREA_PERMISSIONS = {
  runs: 'toolgate.runs.read',
  evidence: 'toolgate.evidence.read',
  catalogue: 'toolgate.catalogue.read',
} as const;
