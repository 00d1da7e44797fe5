import type { Principal } from 'toolgate';

const CUSTOMER = ['order.read', 'order.cancel', 'payment.refund', 'account.delete'];
const MANAGER = [
  'payment.refund:approve',
  'toolgate.runs.read',
  'toolgate.content.reveal',
  'toolgate.evidence.read',
  'toolgate.evidence.disclose',
  'toolgate.catalogue.read',
  'toolgate.attention.read',
  'toolgate.controls.act',
  'toolgate.controls.pause',
  'toolgate.policy.replay',
  'toolgate.usage.read',
  'toolgate.data.erase',
  'toolgate.system.manage',
];

/** Made-up accounts without passwords. A real application has its own users and sign-in. */
const DEMO_ACCOUNTS: readonly Principal[] = [
  { id: 'demo-customer', permissions: CUSTOMER },
  { id: 'demo-manager', permissions: MANAGER },
];

export function findAccount(id: string | undefined): Principal | undefined {
  return DEMO_ACCOUNTS.find((account) => account.id === id);
}
