import { config } from 'zod';

// The AI SDK checks chunks with Zod, which tries eval. This page's content security policy forbids it.
config({ jitless: true });
