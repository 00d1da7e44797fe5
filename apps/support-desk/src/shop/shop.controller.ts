import { Controller, Get, Header, Req, UseGuards } from '@nestjs/common';
import { SessionGuard, type SignedInRequest } from '../accounts/session.guard.js';
import { contentSecurityPolicy, html } from '../generated/page.js';
import { model } from '../model/choose-model.js';
import type { Order } from './order.js';
import { Orders } from './orders.js';

@Controller()
export class ShopController {
  constructor(private readonly orders: Orders) {}

  @Get()
  @Header('content-security-policy', contentSecurityPolicy)
  page(): string {
    return html;
  }

  @Get('api/shop')
  @UseGuards(SessionGuard)
  shop(@Req() { user }: SignedInRequest): { model: string; orders: Order[] } {
    return { model: model.label, orders: this.orders.of(user.id) };
  }
}
