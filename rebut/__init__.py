"""rebut"""
