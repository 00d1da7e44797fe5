export type { EvidenceFilter } from './filter.js';
export type { Disclosure, ExportScope } from './format.js';
export type * from '../contracts/evidence-record.js';
export type { EvidenceSource } from './verify/lines.js';
export type {
  EvidenceProblem,
  EvidenceProblemCode,
  EvidenceReport,
  ProvedCall,
} from './verify/report.js';
export * from './verify/verify-evidence.js';
export { DISCLOSE_PERMISSION } from './disclosure.js';
export type { ReplaySource } from './replay/context.js';
export type * from './replay/report.js';
