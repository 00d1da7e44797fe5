import { Module } from '@nestjs/common';
import { Orders } from './orders.js';
import { ShopController } from './shop.controller.js';

@Module({ controllers: [ShopController], providers: [Orders], exports: [Orders] })
export class ShopModule {}
