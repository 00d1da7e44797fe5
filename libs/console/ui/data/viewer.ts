import { createContext } from 'preact';
import type { ConsoleViewer } from '../../src/api-types.js';

export const Viewer = createContext<ConsoleViewer>({ id: '', permissions: [], areas: [] });
