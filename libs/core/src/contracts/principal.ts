import type { Attributes } from '../shared/types.js';
import { UsageException } from '../shared/errors/usage-exception.js';
import { snapshot } from '../shared/values/snapshot.js';
import { fieldsOfUser, reviveFields } from './user-fields.js';

/**
 * Who is asking. Identity is the tenant and the id together. Other fields of the object that it
 * was made from are kept for guards and policies to read.
 */
export interface Principal {
  readonly id: string;
  readonly tenantId?: string;
  readonly permissions: readonly string[];
}

/** A principal as applications have it: ids may be numbers, and no `permissions` means none. */
export interface PrincipalLike {
  readonly id: string | number | bigint;
  readonly tenantId?: string | number | bigint | null;
  readonly permissions?: readonly string[] | ReadonlySet<string>;
}

/** Marks a checked principal, and holds its JSON form. */
const STORED = Symbol.for('toolgate.storedPrincipal');
type Checked = { [STORED]?: Principal };

const MAX_ID_LENGTH = 256;
const TENANT_LOOKALIKES = ['tenant', 'tenant_id', 'tenantID'];

function readId(value: unknown, field: string): string {
  const id = typeof value === 'bigint' || Number.isSafeInteger(value) ? String(value) : value;
  if (typeof id !== 'string' || !id || id.length > MAX_ID_LENGTH || /[\0\p{Cs}]/u.test(id)) {
    throw new UsageException(
      `${field} must be a whole number, or well-formed text of 1 to ${MAX_ID_LENGTH} characters.`,
    );
  }
  return id;
}

/** Checks a principal and takes a frozen copy, the same as a resume would read from the store. */
export function toPrincipal(source: PrincipalLike, role = 'principal'): Principal {
  if (typeof source !== 'object' || source === null) {
    throw new UsageException(`The ${role} must be an object: { id, tenantId?, permissions }.`);
  }
  if (Object.hasOwn(source, STORED)) return source as Principal;
  const id = readId(source.id, `The ${role}'s id`);
  const tenantId =
    source.tenantId == null ? undefined : readId(source.tenantId, `The ${role}'s tenantId`);
  const lookalike =
    source.tenantId === undefined &&
    TENANT_LOOKALIKES.find((field) => Reflect.get(source, field) != null);
  if (lookalike) {
    throw new UsageException(
      `The ${role} has "${lookalike}" but no tenantId, so tenants would not be kept apart. Set tenantId, to null if there is none.`,
    );
  }
  const permissions = snapshot(source.permissions ?? []);
  if (!Array.isArray(permissions) || !permissions.every((each) => typeof each === 'string')) {
    throw new UsageException(`The ${role}'s permissions must be an array of strings.`);
  }
  const { tenantId: _, ...fields } = fieldsOfUser(source);
  return revivePrincipal(
    Object.assign(fields, { id, permissions }, tenantId !== undefined && { tenantId }),
  );
}

/** A principal as JSON, for the journal. */
export function storedForm(principal: Principal): Principal {
  return (principal as Checked)[STORED]!;
}

export function revivePrincipal(stored: Principal): Principal {
  const principal = Object.defineProperty(reviveFields({ ...stored }), STORED, { value: stored });
  Object.freeze(principal.permissions);
  return Object.freeze(principal) as unknown as Principal;
}

/** Nothing for an anonymous caller, which Passport marks with `false`. */
export function toCaller(found: PrincipalLike | null | undefined | false): Principal | undefined {
  return found == null || found === false ? undefined : toPrincipal(found);
}

/** An absent tenant matches only an absent one. */
export function sameTenant(a: Principal | undefined, b: Principal | undefined): boolean {
  return a?.tenantId === b?.tenantId;
}

export function samePrincipal(a: Principal | undefined, b: Principal | undefined): boolean {
  return a?.id === b?.id && sameTenant(a, b);
}

/** An unambiguous text form of an identity, for keyed digests. */
export function identityOf(principal: Pick<Principal, 'id' | 'tenantId'> | undefined): string {
  return JSON.stringify([principal?.tenantId ?? null, principal?.id ?? null]);
}

/** Whom a run is for. It is the same at a resume and in recovery, where no request is at hand. */
export interface Caller {
  readonly principal: Principal | undefined;
  readonly attributes: Attributes;
}
