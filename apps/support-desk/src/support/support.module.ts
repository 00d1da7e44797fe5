import { Module } from '@nestjs/common';
import { ShopModule } from '../shop/shop.module.js';
import { SupportAssistant } from './support.assistant.js';
import { SupportTools } from './support.tools.js';

@Module({
  imports: [ShopModule],
  providers: [SupportAssistant, SupportTools],
  exports: [SupportAssistant],
})
export class SupportModule {}
